#include "plugins/reduce/partial.hpp"

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/sweep.hpp"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {

namespace {

template <class T, Partial Kind, bool SkipNan>
void fold_rows(const RowWalk& walk, const Frames& frames) {
  using Fold = PartialFold<T, Kind, SkipNan>;
  // So many results stay in the first cache while the frames pass by.
  const Index longest = walk.step(0) == 1 && walk.step(1) == 1 ? 2048 : 1;
  walk.for_each_row([&](const Index* offsets) {
    for (Index done = 0; done < walk.row_length(); done += longest) {
      auto* results =
          reinterpret_cast<typename Fold::Result*>(walk.operands()[0].data) + offsets[0] + done * walk.step(0);
      const T* terms = reinterpret_cast<const T*>(walk.operands()[1].data) + offsets[1] + done * walk.step(1);
      vectorized([=, length = std::min(longest, walk.row_length() - done)] {
        for (Index i = 0; frames.are_first && i < length; ++i) results[i] = Fold::first(terms[i]);
        for (Index frame = frames.are_first ? 1 : 0; frame < frames.count; ++frame) {
          for (Index i = 0; i < length; ++i) results[i] = Fold::add(results[i], terms[frame * frames.stride + i]);
        }
      });
    }
  });
}

template <class T, bool SkipNan>
void fold_rows(Partial kind, const RowWalk& walk, const Frames& frames) {
  if (kind == Partial::sum) return fold_rows<T, Partial::sum, SkipNan>(walk, frames);
  (kind == Partial::least ? fold_rows<T, Partial::least, SkipNan> : fold_rows<T, Partial::greatest, SkipNan>)(walk,
                                                                                                              frames);
}

}  // namespace

Schema PartialReduction::schema() {
  return {.name = "_partial",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "kind", .kind = SLABFLOW_OPTION_CHOICE, .choices = "sum least greatest"},
                      {.name = "group", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 1},
                      ReducedAxes::skip_nan_option()}};
}

PartialReduction::PartialReduction(const Request& request, Signature& signature)
    : kind_(static_cast<Partial>(request.integer("kind"))),
      group_(request.integer("group")),
      skip_nan_(request.flag("skip_nan") && is_real(request.input().dtype)) {
  Array result = request.input();
  InputAccess access(0, result);
  for (int axis = 1; axis < result.ndim; ++axis) access.follow(axis, axis);
  signature.access(access.follow(0, 0, group_, 0, group_).in_layers(0));
  result.shape[0] = ceil_div(result.shape[0], group_);
  result.bound[0] = ceil_div(result.bound[0], group_);
  if (kind_ == Partial::sum) result.dtype = result.real_dtype = SLABFLOW_FLOAT64;
  signature.result(result);
}

int PartialReduction::add_steps(Signature& signature, int array, Partial kind, Index group, bool skip_nan, bool whole) {
  const Setting skips{"skip_nan", {skip_nan ? 1.0 : 0.0}};
  int groups = signature.step("_partial", {array},
                              {{"kind", {static_cast<double>(kind)}}, {"group", {static_cast<double>(group)}}, skips});
  if (whole) groups = signature.formula("a", {groups}, SLABFLOW_INT64);
  std::vector settings{Setting::own("axes"), Setting::own("keepdims")};
  // The second step of a sum does not skip NaN: a group that holds both infinities gives a NaN, which must stay.
  if (kind != Partial::sum) settings.push_back(skips);
  return signature.step(std::array{"sum", "min", "max"}.at(static_cast<size_t>(kind)), {groups}, settings);
}

template <class Body>
void PartialReduction::for_each_group(const Call& call, Body&& body) const {
  const Block& input = call.input();
  Block frame = call.output();
  frame.shape[0] = 1;
  for (Index i = 0; input.data != nullptr && i < call.output().shape[0]; ++i) {
    const Index start = (frame.origin[0] + i) * group_;
    const Index first = std::max(start, input.origin[0]);
    std::vector operands{operand_of(frame), operand_of(input)};
    operands[0].data += i * frame.strides[0] * bytes_of(frame.dtype);
    operands[1].data += (first - input.origin[0]) * input.strides[0] * bytes_of(input.dtype);
    body(RowWalk(frame.shape, frame.ndim, std::move(operands)),
         Frames{std::min(start + group_, input.origin[0] + input.shape[0]) - first, input.strides[0], first == start});
  }
}

void PartialReduction::run_cpu(const Call& call) const {
  for_each_group(call, [&](const RowWalk& walk, const Frames& frames) {
    with_type(call.input().dtype, [&](auto zero) {
      using T = Stored<decltype(zero)>;
      if (skip_nan_) return fold_rows<T, is_float<T>>(kind_, walk, frames);
      fold_rows<T, false>(kind_, walk, frames);
    });
  });
}

void PartialReduction::run_cuda(const Call& call) const {
  const DType dtype = stored_type_of(call.input().dtype);
  for_each_group(call, [&](const RowWalk& walk, const Frames& frames) {
    const GroupGrid grid = walk.groups(1, dtype);
    const std::string body =
        joined("fold_frames<", dtype, ", Partial(", static_cast<int>(kind_), "), ", skip_nan_, ", ",
               walk.is_vector(0, call.output().dtype, grid), ", ",
               walk.is_vector(1, dtype, grid) && frames.stride % group_size == 0, ">(operands, at, frames);");
    call.launch(pointwise_kernel(reduce_headers, "plugins/reduce/partial.cuh", walk, grid, ", Frames frames", body),
                &grid, walk.operands().data(), &frames);
  });
}

}  // namespace slabflow
