#include "plugins/refine/peaks.hpp"

#include <algorithm>

#include "slabflow/private/unstable.hpp"

namespace slabflow {

Schema FindPeaks::schema() {
  return {
      .name = "find_peaks",
      .help =
          "Finds the local maxima above a threshold: elements that no other within the radius exceeds. Of equal ones, "
          "only the first counts.",
      .result_help =
          "A table with a row for each peak, in the order of the array. Its columns are .index, .value and .position, "
          "which is the centroid of the window, weighted by how far each element exceeds the threshold. .count is the "
          "number of peaks.",
      .pattern = SLABFLOW_TILES,
      .options =
          {{.name = "threshold",
            .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_LATE,
            .help = "Only elements greater than this can be peaks."},
           {.name = "radius",
            .kind = SLABFLOW_OPTION_INTEGER,
            .flags = SLABFLOW_OPTION_PER_AXIS,
            .default_text = "1",
            .minimum = 0,
            .maximum = 1 << 20,
            .help =
                "How many elements to each side a peak is compared with. This window stops at the edges of the array.",
            .neutral_text = "0"}},
      .example = "{op: find_peaks, input: volume, threshold: mean(volume) + 2 * std(volume), radius: 2}"};
}

FindPeaks::FindPeaks(const Request& request, Signature& signature)
    : axes_(request.input().ndim), threshold_(request.number("threshold")) {
  const Array& input = request.input();
  if (axes_ == 0) throw std::invalid_argument("its input must be an array, not a scalar");
  unstable(signature).lacks_cuda = axes_ > 3 ? 1 : 0;
  for (int axis = 0; axis < axes_; ++axis) {
    const Index radius = radius_[axis] = std::min(request.integer("radius", axis), input.bound[axis]);
    signature.reach(axis, radius, radius);
  }
  Array values = column_of(input, input.dtype, false);
  values.real_dtype = input.real_dtype;
  signature.result(column_of(input, SLABFLOW_INT64, true), "index");
  signature.result(values, "value");
  signature.result(column_of(input, SLABFLOW_FLOAT64, true), "position");
  signature.result(SLABFLOW_INT64, "count");
  std::fill_n(unstable(signature).roles, peak_count, SLABFLOW_COLUMN);
  signature.state(1, SLABFLOW_MERGE_SUM);
}

void FindPeaks::finish(const Outcome& outcome) const {
  *outcome.result<Index>(peak_count) = outcome->state[0];
  if (is_nan(threshold_))
    outcome.note(
        "no peaks are found, since 'threshold' is nan; if it comes from a mean, max or the like of data with NaN, give "
        "that step skip_nan: true");
}

namespace {

/// Gives the number of leading axes that break the block into runs. Elements that agree along those axes follow one
/// another in the C order of the whole array.
int breaking_axes_of(const Block& block) {
  int axis = block.ndim - 1;
  while (axis > 0 && block.shape[axis] == block.global_shape[axis]) --axis;
  return axis;
}

}  // namespace

bool FindPeaks::is_unbroken(const Block& block) { return element_count(block.shape, breaking_axes_of(block)) == 1; }

void FindPeaks::emit_runs(const Call& call, const int64_t* indices, Index rows) {
  const Block& block = call.input();
  const auto emit = [&](const Index* first, Index count) {
    unstable(call).emit(call->context, flat_index(point_of(first, block.ndim), block.global_shape, block.ndim), count);
  };
  if (is_unbroken(block)) return emit(block.origin, rows);
  const int breaking_axes = breaking_axes_of(block);
  for (Index row = 0, end = 0; row < rows; row = end) {
    const int64_t* first = indices + row * block.ndim;
    while (end < rows && std::equal(first, first + breaking_axes, indices + end * block.ndim)) ++end;
    emit(first, end - row);
  }
}

}  // namespace slabflow
