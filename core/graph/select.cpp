#include "core/graph/select.hpp"

#include "core/base/error.hpp"
#include "core/graph/selection.hpp"

namespace slabflow {

namespace {

class Select {
 public:
  static Schema schema() {
    return {.name = "select",
            .help = "Slices an array as NumPy does.",
            .result_help = "The input's type.",
            .pattern = SLABFLOW_DECLARED,
            .options = {{.name = "select",
                         .kind = SLABFLOW_OPTION_TEXT,
                         .flags = SLABFLOW_OPTION_REQUIRED,
                         .help = "What would stand in NumPy's brackets, in quotes, such as \"0:100:2, 5, :\". An "
                                 "integer drops its axis, and None adds a new one."}},
            .complex_use = SLABFLOW_TAKES_COMPLEX,
            .example = R"({op: select, input: volume, select: "::2, 4:-4, :"})"};
  }

  Select(const Request& request, Signature& signature) : access_(0, request.input()) {
    Array result = request.input();
    const char* text = request.value("select").text;
    const auto parse = [&](const Index* lengths) {
      try {
        return Selection::parse(text, Coords(std::span(lengths, result.ndim)));
      } catch (const UserError& error) {
        throw OptionError("select", error.what());
      }
    };
    const Selection selection = parse(result.shape);
    const Selection widest = parse(result.bound);
    if (const std::optional<std::string> doubt = Selection::doubt_about(text)) request.warn("select", *doubt);
    Coords bound = selection.shape;
    for (int axis = 0; axis < result.ndim; ++axis) {
      const AxisAccess& along = selection.access.axes[axis];
      access_.follow(axis, along.from, along.scale, along.low);
      if (along.from >= 0 && (result.open_axes >> axis & 1) != 0) bound[along.from] = widest.bound[along.from];
    }
    result.ndim = selection.shape.size();
    std::ranges::copy(selection.shape, result.shape);
    std::ranges::copy(bound, result.bound);
    signature.keep_units();
    signature.access(access_);
    signature.result(result);
  }

  void run_cpu(const Call& call) const { call.copy(access_.seen_from(call.output(), call.input()), call.output()); }
  void run_cuda(const Call& call) const { run_cpu(call); }

 private:
  InputAccess access_;
};

}  // namespace

const slabflow_plugin* core_operations() { return make_plugin<Select>("core"); }

}  // namespace slabflow
