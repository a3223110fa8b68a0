#include "core/execute/operator.hpp"

#include "core/base/sized_struct.hpp"
#include "core/device/cpu.hpp"
#include "core/execute/cpu_fallback.hpp"
#include "core/plan/arena.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

/// What the host's services need during one call.
struct CallContext {
  PluginFailure failure;
  Queue* queue = nullptr;
  std::vector<RowRun>* runs = nullptr;
  std::vector<std::string> notes{};

  static CallContext& of(void* context) { return *static_cast<CallContext*>(context); }

  template <class Body>
  int serve(Body&& body) noexcept {
    try {
      if (queue == nullptr) fail("it asked for the GPU outside a kernel");
      body();
      return 0;
    } catch (const std::exception& error) {
      failure.message = error.what();
      return 1;
    }
  }
};

View view_of(const Block& block) {
  return {static_cast<std::byte*>(block.data), block.dtype, Box::whole(Coords(std::span(block.shape, block.ndim))),
          Coords(std::span(block.strides, block.ndim))};
}

constexpr slabflow_host services{
    sizeof(slabflow_host),
    [](void* context, const char* option, const char* message) {
      PluginFailure::record(&CallContext::of(context).failure, option, message);
    },
    [](void* context, const slabflow_launch* launch) {
      return CallContext::of(context).serve([&] { CallContext::of(context).queue->launch(widened(launch)); });
    },
    [](void* context, void* to, const void* from, int64_t bytes) {
      return CallContext::of(context).serve([&] { CallContext::of(context).queue->upload(to, from, bytes); });
    },
    [](void* context, void* to, const void* from, int64_t bytes) {
      return CallContext::of(context).serve([&] {
        CallContext::of(context).queue->download(to, from, bytes);
        CallContext::of(context).queue->finish();
      });
    },
    [](void* context, const char* text) { CallContext::of(context).notes.emplace_back(text); },
    [](void* context, const slabflow_block* from, const slabflow_block* to) {
      return CallContext::of(context).serve(
          [&] { CallContext::of(context).queue->copy(view_of(*from), view_of(*to)); });
    },
    nullptr};

Block block_of(const View& view, const Coords& shape) {
  Block block{sizeof(Block), view.dtype, view.box.axes(), view.data, {}, {}, {}, {}};
  std::ranges::copy(view.box.shape(), block.shape);
  std::ranges::copy(view.strides, block.strides);
  std::ranges::copy(view.box.lo, block.origin);
  std::ranges::copy(shape, block.global_shape);
  return block;
}

/// Calls body(inputs, box) for each piece of a block that goes to the CPU at once.
void for_each_piece(const Node& node, std::span<const View> inputs, const Box& box,
                    const std::function<void(std::span<const View>, const Box&)>& body) {
  const Coords shape = fallback_piece(node, box.shape());
  if (shape == box.shape()) return body(inputs, box);
  const BoxGrid pieces(box, shape);
  for (Index i = 0; i < pieces.size(); ++i) {
    std::vector<View> parts;
    for (const View& input : inputs) parts.push_back(input.at(pieces[i]));
    body(parts, pieces[i]);
  }
}

void attach(slabflow_call& call, const ThreadResources& at, CallContext& context) {
  call.size = sizeof(call);
  call.host = &services;
  call.context = &context;
  call.workspace = at.workspace;
  call.stream = at.queue.stream();
  call.multiprocessors = at.device.multiprocessors();
  call.capability = at.device.capability();
}

}  // namespace

Operator::Operator(const Node& node, const Values& values) : node_(node) {
  const Invocation& invocation = *node.invocation();
  prepared_ = invocation.late_nodes().empty() ? invocation.prepared : invocation.prepare(values);
  if (node.has_pattern(SLABFLOW_WINDOW)) cval_ = invocation.value("cval").resolved(values);
  if (const auto* reduce = node.kind.find<Node::Reduce>()) round_ = reduce->round;
}

AtEnds<Index> Operator::constants(DType dtype) const {
  AtEnds<Index> bits{};
  const int axes = node_.domain.axes();
  for (int i = 0; i < 2 * axes; ++i) {
    // Most windows have one value, and this runs for every tile at an edge.
    bits.at(i / 2).at(i % 2) = i > 0 && cval_.numbers.size() == 1
                                   ? bits[0][0]
                                   : HostArray::scalar(cval_.at_end(axes, i / 2, i % 2)).converted(dtype).words()[0];
  }
  return bits;
}

KeyRange Operator::keys_for(const Box& box) const {
  const View nothing{nullptr, node_.dtype, box, Coords::filled(box.axes(), 0)};
  return box.empty() ? KeyRange{} : keyed()->keys_for(block_of(nothing, node_.domain.shape));
}

void Operator::report(const PluginFailure& failure) const {
  const std::string& name = node_.invocation()->name;
  fail("{}{}{}: {}", node_.where.prefix(), node_.label, node_.invocation()->is_private ? "" : " (" + name + ")",
       failure.message);
}

void Operator::run(const ThreadResources& at, std::span<const View> inputs, std::span<const Coords> shapes,
                   slabflow_call call, std::vector<RowRun>* runs) const {
  std::vector<Block> blocks;
  std::vector<const Block*> list;
  blocks.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) list.push_back(&blocks.emplace_back(block_of(inputs[i], shapes[i])));
  CallContext context{{}, &at.queue, runs};
  attach(call, at, context);
  call.input_count = static_cast<int32_t>(list.size());
  call.inputs = list.data();
  const slabflow_operation& operation = *node_.invocation()->operation;
  if ((at.device.is_gpu() ? operation.run_cuda : operation.run_cpu)(prepared_.instance.get(), &call) != 0)
    report(context.failure);
}

void Operator::with_summary(const ThreadResources& at, const std::function<void(const Call&)>& body) const {
  slabflow_unstable_call unstable{};
  unstable.summary = summary_;
  CallContext context{{}, &at.queue};
  slabflow_call call{};
  call.unstable = &unstable;
  attach(call, at, context);
  if (detail::reporting_failure(&call, [&] { body(Call(call)); }) != 0) report(context.failure);
  at.queue.finish();
}

void Operator::spill(const ThreadResources& at) const {
  with_summary(at, [&](const Call& call) { keyed()->spill(call, *emitter_); });
}

std::optional<Index> Operator::finish_summary(const ThreadResources& at) const {
  std::optional<Index> length;
  with_summary(at, [&](const Call& call) { length = keyed()->finish_summary(call); });
  return length;
}

void Operator::on_host(
    const ThreadResources& at, std::span<const View> inputs, const View& changed,
    const std::function<void(const ThreadResources&, std::span<const View>, const View&)>& body) const {
  CpuFallback fallback(at.device, at.mover);
  std::vector<View> copies;
  for (const View& input : inputs) {
    Box read = input.box;
    if (node_.has_pattern(SLABFLOW_WINDOW) || node_.has_pattern(SLABFLOW_TILES))
      read = node_.arrays[0].access.needed(read);
    if (node_.has_pattern(SLABFLOW_TILES)) read = intersection(read, Box::whole(node_.domain.shape));
    copies.push_back(input.data == nullptr ? input : fallback.bring(input.at(read)).at(input.box));
  }
  const View result = node_.kind.is<Node::Reduce>() ? fallback.bring(changed) : fallback.room_for(changed);
  CpuDevice cpu;
  CpuQueue queue(at.mover.meter());
  const Index workspace =
      host_workspace_bytes(node_, (node_.kind.is<Node::Reduce>() ? inputs[0] : changed).box.shape());
  body({cpu, at.mover, queue, fallback.allocate(workspace)}, copies, result);
  fallback.send_back(result, changed);
}

void Operator::compute(const ThreadResources& at, std::span<const View> inputs, std::span<const Coords> shapes,
                       const View& output) const {
  if (falls_back(at)) {
    return for_each_piece(node_, inputs, output.box, [&](std::span<const View> parts, const Box& piece) {
      on_host(at, parts, output.at(piece),
              [&](const ThreadResources& host, std::span<const View> copies, const View& result) {
                compute(host, copies, shapes, result);
              });
    });
  }
  const Block block = block_of(output, node_.domain.shape);
  slabflow_unstable_call unstable{
      node_.kind.as<Node::Kernel>().result, {}, nullptr, nullptr, reader_.get(), summary_, nullptr};
  slabflow_call call{};
  call.output = &block;
  call.result = unstable.dense_result;
  call.unstable = &unstable;
  run(at, inputs, shapes, call, nullptr);
}

Operator::Emitted Operator::reduce_on_host(const ThreadResources& at, std::span<const View> inputs, Index* state,
                                           const Index* carry) const {
  Emitted emitted;
  const View words =
      View::dense(reinterpret_cast<std::byte*>(state), SLABFLOW_INT64, Box::whole({signature().state_words}));
  for_each_piece(node_, inputs, inputs[0].box, [&](std::span<const View> parts, const Box& piece) {
    on_host(at, parts, words, [&](const ThreadResources& host, std::span<const View> copies, const View& result) {
      emitted = reduce(host, copies, reinterpret_cast<Index*>(result.data), carry);
      if (!emitted.runs.empty()) send_back_columns(at, piece.shape(), emitted);
    });
  });
  return emitted;
}

Operator::Emitted Operator::reduce(const ThreadResources& at, std::span<const View> inputs, Index* state,
                                   const Index* carry) const {
  if (falls_back(at)) return reduce_on_host(at, inputs, state, carry);
  Emitted emitted;
  int32_t leaves_rest = 0;
  slabflow_unstable_call unstable{-1,
                                  {},
                                  [](void* context, int64_t key, int64_t rows) {
                                    CallContext::of(context).runs->push_back({key, rows});
                                  },
                                  emitter_,
                                  nullptr,
                                  summary_,
                                  &leaves_rest};
  if (signature().pattern == SLABFLOW_TILES) {
    const std::vector<Index> offsets = column_offsets(node_, inputs[0].box.shape(), at.device.is_gpu());
    for (size_t i = 0; i < prepared_.results.size(); ++i)
      unstable.columns[i] = emitted.columns.at(i) = at.workspace + offsets[i];
  }
  slabflow_call call{};
  call.state = state;
  call.round = round_;
  call.carry = carry;
  call.unstable = &unstable;
  run(at, inputs, std::vector(inputs.size(), node_.domain.shape), call, &emitted.runs);
  return leaves_rest != 0 ? reduce_on_host(at, inputs, state, carry) : emitted;
}

void Operator::send_back_columns(const ThreadResources& at, const Coords& tile, Emitted& emitted) const {
  const std::vector<Index> offsets = column_offsets(node_, tile, true);
  Index rows = 0;
  for (const RowRun& run : emitted.runs) rows += run.rows;
  for (int i = 0; i < std::ssize(prepared_.results); ++i) {
    const void* on_host = std::exchange(emitted.columns.at(i), at.workspace + offsets[i]);
    if (const Index bytes = rows * column_row_bytes(node_, i); bytes > 0)
      at.queue.upload(emitted.columns.at(i), on_host, bytes);
  }
}

Index Operator::identity() const {
  if (signature().merge == SLABFLOW_MERGE_MIN) return highest<Index>;
  return signature().merge == SLABFLOW_MERGE_MAX ? lowest<Index> : 0;
}

void Operator::merge(Index* into, const Index* from) const {
  const slabflow_merge how = signature().merge;
  try {
    if (how == SLABFLOW_MERGE_CUSTOM)
      return node_.invocation()->operation->merge(prepared_.instance.get(), round_, into, from);
  } catch (...) {
    report({"", describe_thrown()});
  }
  for (Index i = 0; i < signature().state_words; ++i) {
    into[i] = how == SLABFLOW_MERGE_SUM
                  ? wrapping_add(into[i], from[i])
                  : (how == SLABFLOW_MERGE_MIN ? std::min(into[i], from[i]) : std::max(into[i], from[i]));
  }
}

std::vector<HostArray> Operator::finish(const Index* state, Index* carry, std::vector<std::string>& notes) const {
  std::vector<HostArray> results(prepared_.results.size());
  std::vector<void*> addresses(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Array& array = prepared_.results[i].array;
    if (prepared_.unstable.roles[i] != SLABFLOW_SUMMARY) continue;
    results[i] = HostArray(array.dtype, Coords(std::span(array.shape, array.ndim)));
    addresses[i] = results[i].data();
  }
  CallContext context;
  const slabflow_outcome outcome{sizeof(outcome), &services, &context, round_, state, carry, addresses.data()};
  if (node_.invocation()->operation->finish(prepared_.instance.get(), &outcome) != 0) report(context.failure);
  notes = std::move(context.notes);
  return results;
}

}  // namespace slabflow
