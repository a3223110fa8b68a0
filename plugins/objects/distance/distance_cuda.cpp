#include "plugins/objects/distance/distance.hpp"
#include "plugins/objects/distance/lines.cuh"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/workspace.hpp"

namespace slabflow {
namespace {

/// So many lines keep a GPU busy, and each needs room for its sites.
constexpr Index most_lines_abreast = 1 << 17;

void carve_lines(WorkspaceLayout& memory, Index count, Index length, DistanceLines& lines) {
  lines.abreast = static_cast<uint32_t>(std::min(count, most_lines_abreast));
  lines.is_far = memory.take<uint8_t>(count);
  lines.sites = memory.take<Site>(lines.abreast * length);
}

void search_nearby(const Launcher& launcher, int axis, const DistanceLines& lines) {
  const Block& output = launcher.call().output();
  Operand position{};
  position.strides[axis] = 1;
  Operand is_far{reinterpret_cast<char*>(lines.is_far), {}};
  for (Index other = output.ndim - 1, stride = 1; other >= 0; --other) {
    if (other != axis) is_far.strides[other] = std::exchange(stride, stride * output.shape[other]);
  }
  const RowWalk walk(output.shape, output.ndim,
                     {operand_of(output), operand_of(launcher.call().input()), position, is_far});
  const std::vector<Operand>& all = walk.operands();
  const NearSearch search{
      walk.groups(0, SLABFLOW_INT32), all[0], all[1], all[2], all[3], lines.length, lines.from_step};
  const bool is_vector =
      walk.is_vector(0, SLABFLOW_INT32, search.grid) && walk.is_vector(1, SLABFLOW_INT32, search.grid);
  launcher.run("clear_far_lines", lines.count, lines);
  launcher.run(joined("search_nearby<", walk.axes(), ", ", is_vector, ">"), search.grid.count, search);
}

}  // namespace

Index DistanceAlong::gpu_workspace_bytes(const Index* shape) const {
  if (is_along_rows()) return 0;
  WorkspaceLayout memory;
  DistanceLines lines{};
  carve_lines(memory, element_count(shape, ndim_) / std::max<Index>(shape[axis_], 1), shape[axis_], lines);
  return memory.bytes();
}

void DistanceAlong::run_cuda(const Call& call) const {
  const Block& input = call.input();
  const Block& output = call.output();
  Point across = point_of(output.shape, ndim_);
  across[axis_] = 1;
  const RowWalk starts(across.data(), ndim_, {operand_of(input), operand_of(output)});
  DistanceLines lines{};
  lines.from = starts.operands()[0];
  lines.to = starts.operands()[1];
  lines.axes = starts.axes();
  for (int axis = 0; axis < lines.axes; ++axis) lines.extents[axis] = static_cast<uint32_t>(starts.extent(axis));
  lines.count = static_cast<uint32_t>(element_count(across.data(), ndim_));
  lines.length = static_cast<int>(output.shape[axis_]);
  lines.from_step = input.strides[axis_];
  lines.to_step = output.strides[axis_];
  lines.spacing = spacing_;
  const Launcher launcher(call, objects_headers, "plugins/objects/distance/lines.cuh");
  // The last axis is transformed first, so its input is always the mask.
  if (is_along_rows()) return launcher.run(joined("measure_rows<", output.dtype, ">"), Index{lines.count} * 32, lines);
  WorkspaceLayout memory(call->workspace);
  carve_lines(memory, lines.count, lines.length, lines);
  // The groups of the search must lie across the lines.
  if (input.dtype == SLABFLOW_INT32 && output.shape[ndim_ - 1] > 1) {
    search_nearby(launcher, axis_, lines);
  } else {
    lines.is_far = nullptr;
  }
  launcher.run(joined("envelop_lines<", stored_type_of(input.dtype), ", ", output.dtype, ">"), lines.abreast, lines,
               64);
}

}  // namespace slabflow
