#include "plugins/reduce/groups/tallied.hpp"
#include "slabflow/private/bits.hpp"

namespace slabflow {

DenseTable TalliedGroups::table_in(const Summary& summary) const {
  const Array& result = layout_.result;
  return {{.tally = true, .extremes = parts_.extremes, .sum = parts_.sum, .squares = parts_.squares},
          layout_.element,
          element_count(slice_bounds().data(), result.ndim),
          summary};
}

Point TalliedGroups::slice_bounds() const {
  Point bounds = point_of(layout_.result.bound, layout_.result.ndim);
  bounds[layout_.group_axis] = 1;
  return bounds;
}

Index TalliedGroups::slice_stride(int result_axis) const {
  if (result_axis < 0 || result_axis == layout_.group_axis) return 0;
  return element_count(slice_bounds().data() + result_axis + 1, layout_.result.ndim - result_axis - 1);
}

Index TalliedGroups::summary_bytes(Index most, ResultSet /*used*/) const {
  return table_in({}).wanted_bytes(most, layout_.result.bound[layout_.group_axis]);
}

void TalliedGroups::spill(const Call& call, RowEmitter& emitter) const {
  const DenseTable table = table_in(*summary_of(call));
  Tally tally;
  std::vector<Index> words;
  table.for_each_row(call, [&](Index group, Index slice, const Index* row) {
    Point at = point_at(slice, slice_bounds().data(), layout_.result.ndim);
    at[layout_.group_axis] = group;
    tally.add_row(parts_, table.layout(), row);
    words.clear();
    tally.pack(words);
    emitter.emit(0, key_of(at), words);
  });
}

std::optional<Index> TalliedGroups::finish_summary(const Call& call) const {
  if (!is_finished_on_gpu(layout_.statistic.fold, layout_.element, most_elements_)) return std::nullopt;
  return table_in(*summary_of(call)).end(call);
}

void TalliedGroups::run_cuda(const Call& call) const {
  const DenseTable table = table_in(*summary_of(call));
  if (emitter_of(call) != nullptr) {
    Point strides{};
    for (int axis = 0; axis < call.input().ndim; ++axis) strides[axis] = slice_stride(layout_.result_axis[axis]);
    const Index greatest = table.gather(call, call.input(1), call.input(), strides, true);
    layout_.check(greatest);
    if (greatest >= table.rows().keys) leave_rest_to_cpu(call);
    return;
  }
  const Block& output = call.output();
  GroupResults results{};
  results.table = table.rows();
  results.output = operand_of(output);
  results.keys.strides[layout_.group_axis] = 1;
  for (int axis = 0; axis < output.ndim; ++axis) results.slices.strides[axis] = slice_stride(axis);
  results.first_key = output.origin[layout_.group_axis];
  results.first_slice = offset_of(point_of(output.origin, output.ndim), results.slices.strides, output.ndim);
  std::copy_n(output.shape, output.ndim, results.extents);
  results.axes = output.ndim;
  results.count = static_cast<uint32_t>(element_count(output.shape, output.ndim));
  results.skips_nan = parts_.skip_nan;
  table.launcher(call, results_header)
      .run(joined("write_groups<", stored_type_of(layout_.element), ", ", stored_type_of(output.dtype),
                  ", parts, Fold{", static_cast<int>(layout_.statistic.fold), "}>"),
           results.count, results);
}

}  // namespace slabflow
