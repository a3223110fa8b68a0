#include "python/engine/blocks.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/base/text.hpp"

namespace slabflow::python {
namespace {

/// A kernel gets no context from its caller, so this is how it finds the functions of the job that is running.
const BlockFunctions* running = nullptr;

View view_of(const Block& block, const Coords& reach) {
  const Box box = Box::whole(Coords(std::span(block.shape, block.ndim)));
  const View view{static_cast<std::byte*>(block.data), block.dtype, box, Coords(std::span(block.strides, block.ndim))};
  return view.at(box.grown(reach, reach));
}

class MapHostBlocks {
 public:
  static Schema schema() {
    return {.name = "map_host_blocks",
            .pattern = SLABFLOW_WINDOW,
            .max_inputs = 16,
            .options = {{.name = "function", .kind = SLABFLOW_OPTION_INTEGER, .default_text = "0", .minimum = 0},
                        {.name = "reach",
                         .kind = SLABFLOW_OPTION_INTEGER,
                         .flags = SLABFLOW_OPTION_PER_AXIS,
                         .default_text = "0",
                         .minimum = 0},
                        {.name = "gives", .kind = SLABFLOW_OPTION_TEXT, .flags = SLABFLOW_OPTION_REQUIRED}}};
  }

  MapHostBlocks(const Request& request, Signature& signature) : function_(request.integer("function")) {
    for (int axis = 0; axis < request.input().ndim; ++axis) {
      reach_.push_back(request.integer("reach", axis));
      signature.reach(axis, reach_[axis], reach_[axis]);
    }
    signature.result(parse_dtype(request.value("gives").text));
  }

  void run_cpu(const Call& call) const { run(call, false); }

 protected:
  void run(const Call& call, bool on_gpu) const { running->call(function_, call, reach_, on_gpu); }

 private:
  size_t function_;
  Coords reach_;
};

class MapBlocks : public MapHostBlocks {
 public:
  using MapHostBlocks::MapHostBlocks;

  static Schema schema() {
    Schema schema = MapHostBlocks::schema();
    schema.name = "map_blocks";
    return schema;
  }

  void run_cuda(const Call& call) const { run(call, true); }
};

}  // namespace

const slabflow_plugin& block_operations() { return *make_plugin<MapBlocks, MapHostBlocks>("python"); }

BlockFunctions::BlockFunctions(const nb::list& functions, int gpu) : functions_(functions), gpu_(gpu) {
  running = this;
}

BlockFunctions::~BlockFunctions() { running = nullptr; }

void BlockFunctions::call(size_t number, const Call& call, const Coords& reach, bool on_gpu) const {
  const nb::gil_scoped_acquire lock;
  if (number >= functions_.size())
    fail("this operation works only through slabflow.map_blocks in Python, and not in a job file");
  const int gpu = on_gpu ? gpu_ : no_gpu;
  nb::list blocks;
  for (int i = 0; i < call.input_count(); ++i) blocks.append(exported(view_of(call.input(i), reach), gpu, nullptr));
  const nb::object output = exported(view_of(call.output(), Coords::filled(reach.size(), 0)), gpu, nullptr);
  const nb::object stream = on_gpu ? nb::cast(reinterpret_cast<uintptr_t>(call->stream)) : nb::none();
  const nb::object failure = functions_[number](blocks, output, std::vector<Index>(reach.begin(), reach.end()), stream);
  if (!failure.is_none()) throw std::runtime_error(nb::cast<std::string>(failure));
}

}  // namespace slabflow::python
