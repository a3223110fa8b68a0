#include "plugins/reduce/sweep.hpp"

namespace slabflow {

Lattice lattice_of(const RowWalk& walk) {
  Lattice lattice{walk.axes(), static_cast<uint32_t>(walk.row_count() * walk.row_length()), {}, {}};
  for (int axis = 0; axis < walk.axes(); ++axis) {
    lattice.extents[axis] = static_cast<uint32_t>(walk.extent(axis));
    for (size_t i = 0; i < walk.operands().size(); ++i) lattice.strides[i][axis] = walk.operands()[i].strides[axis];
  }
  return lattice;
}

SweepLaunch::SweepLaunch(const Call& call, const SlicedBlock& sliced, Index most_per_thread) {
  constexpr Index blocks_per_multiprocessor = 4;
  const RowWalk& walk = sliced.within;
  sweep_.slices = lattice_of(sliced.across);
  sweep_.grid = walk.groups(0, call.input().dtype);
  sweep_.first_place = sliced.first_place;
  sweep_.state = call->state;

  const Index* strides = sweep_.slices.strides[0];
  const bool slices_align =
      sliced.slice_count() == 1 ||
      std::all_of(strides, strides + sweep_.slices.axes, [](Index stride) { return stride % group_size == 0; });
  const Index widest = std::max(bytes_of(call.input().dtype), bytes_of(call.input(call.input_count() - 1).dtype));
  const Index groups = batch_groups(static_cast<int>(widest));
  for (int i = 0; i < call.input_count(); ++i) {
    const DType dtype = call.input(i).dtype;
    sweep_.inputs[i] = walk.operands()[i];
    readers_.push_back(joined("Reader<", dtype, ", ", slices_align && walk.is_vector(i, dtype, sweep_.grid), ", ",
                              walk.axes(), ", ", groups, ">"));
  }

  const Index batches = ceil_div(sweep_.grid.count, groups * sweep_threads);
  const Index fair_share = batches * sliced.slice_count() / (blocks_per_multiprocessor * call->multiprocessors);
  const Index steps = std::clamp<Index>(fair_share, 1, std::min(batches, most_per_thread / (groups * group_size)));
  sweep_.steps = static_cast<uint32_t>(steps);
  blocks_ = ceil_div(batches, steps) * sliced.slice_count();
}

CudaKernel SweepLaunch::kernel(const std::string& header, const char* entry, const std::string& more_parameters,
                               const std::string& body, int resident) const {
  return {reduce_headers,
          kernel_source("plugins/reduce/" + header, joined(sweep_threads, ", ", resident), entry,
                        "const __grid_constant__ Sweep sweep" + more_parameters, body),
          entry,
          {blocks_, 1, 1},
          {sweep_threads, 1, 1}};
}

}  // namespace slabflow
