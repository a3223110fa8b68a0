#include "plugins/refine/peaks.hpp"

#include <algorithm>

#include "slabflow/private/unstable.hpp"

namespace slabflow {

Schema FindPeaks::schema() {
  return {
      .name = "find_peaks",
      .help =
          "Finds the elements above a threshold that no element within a radius exceeds, or equals earlier in C order. "
          "The array has 1 to 3 axes.",
      .result_help =
          "For each peak in C order .index, .value and .position, the centroid of its window's excess over the "
          "threshold; and the scalar .count.",
      .pattern = SLABFLOW_TILES,
      .options = {{.name = "threshold",
                   .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_LATE,
                   .help = "A peak is greater than this."},
                  {.name = "radius",
                   .kind = SLABFLOW_OPTION_INTEGER,
                   .flags = SLABFLOW_OPTION_PER_AXIS,
                   .default_text = "1",
                   .minimum = 0,
                   .maximum = 1 << 20,
                   .help = "How far the window reaches, within the array."}}};
}

FindPeaks::FindPeaks(const Request& request, Signature& signature)
    : axes_(request.input().ndim), threshold_(request.number("threshold")) {
  const Array& input = request.input();
  require_one_to_three_axes(input);
  for (int axis = 0; axis < axes_; ++axis) {
    const Index radius = std::min(request.integer("radius", axis), input.bound[axis]);
    radius_.at[axis + 3 - axes_] = static_cast<int32_t>(radius);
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
  if (is_nan(threshold_)) outcome.note("nothing is above a threshold of nan; a reduction step can take skip_nan");
}

PeakSearch FindPeaks::search_of(const Call& call) const {
  void* const* columns = unstable(call).columns;
  return {Tile::of(call.input()),
          threshold_,
          radius_,
          static_cast<int64_t*>(columns[peak_indices]),
          columns[peak_values],
          static_cast<double*>(columns[peak_positions])};
}

bool FindPeaks::is_unbroken(const Tile& tile) {
  return std::all_of(tile.extents.at, tile.extents.at + tile.first_unbroken_axis(),
                     [](int32_t extent) { return extent == 1; });
}

void FindPeaks::emit_runs(const Call& call, const int64_t* indices, Index rows) {
  const Tile tile = Tile::of(call.input());
  if (is_unbroken(tile)) return unstable(call).emit(call->context, tile.flat_index({}), rows);
  const int breaking_axes = tile.first_unbroken_axis() + tile.axes - 3;
  for (Index row = 0, end = 0; row < rows; row = end) {
    const int64_t* first = indices + row * tile.axes;
    while (end < rows && std::equal(first, first + breaking_axes, indices + end * tile.axes)) ++end;
    Index key = 0;
    for (int axis = 0; axis < tile.axes; ++axis) key = key * call.input().global_shape[axis] + first[axis];
    unstable(call).emit(call->context, key, end - row);
  }
}

}  // namespace slabflow
