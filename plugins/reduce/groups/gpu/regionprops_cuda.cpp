#include "plugins/reduce/groups/regionprops.hpp"
#include "slabflow/private/bits.hpp"

namespace slabflow {

DenseTable RegionProperties::table_in(const Summary& summary) const {
  const auto [region, tally] = parts_for(summary.used);
  return {{ndim_, region.bounds, region.order, region.weighted_centroid, region.intensity, tally.extremes, tally.sum,
           tally.squares},
          intensity_.value_or(SLABFLOW_BOOL),
          1,
          summary};
}

Index RegionProperties::summary_bytes(Index most, ResultSet used) const {
  // A table's moments have 63 bits.
  const Index elements = element_count(bound_.data(), ndim_);
  if (elements * std::pow(std::ranges::max(bound_), parts_for(used).region.order) >= 0x1p62) return 0;
  // Labels beyond the number of elements are rare, except in small crops.
  return table_in({.used = used}).wanted_bytes(most, std::max<Index>(elements + 1, 1 << 16));
}

void RegionProperties::spill(const Call& call, RowEmitter& emitter) const {
  const DenseTable table = table_in(*summary_of(call));
  const Parts parts = parts_for(summary_of(call)->used);
  Region region(ndim_, parts.region);
  std::vector<Index> words;
  table.for_each_row(call, [&](Index label, Index /*slice*/, const Index* row) {
    region.set_to_row(parts.tally, table.layout(), row);
    words.clear();
    region.pack(words);
    emitter.emit(0, label, words);
  });
}

std::optional<Index> RegionProperties::finish_summary(const Call& call) const {
  const auto uses = [&](Column column) { return summary_of(call)->used[static_cast<int>(column)]; };
  if (uses(Column::equivalent_diameter) || uses(Column::axis_lengths) || uses(Column::std) ||
      uses(Column::centroid_weighted) ||
      (uses(Column::sum) &&
       !is_finished_on_gpu(fold_of(Column::sum), *intensity_, element_count(bound_.data(), ndim_))))
    return std::nullopt;
  const DenseTable table = table_in(*summary_of(call));
  RegionResults results{};
  results.table = table.rows();
  results.ranks = table.ranks(table.end(call));
  return rank_bits(table.launcher(call, results_header), "mark_labels<parts>", results, results.ranks);
}

void RegionProperties::run_cuda(const Call& call) const {
  const DenseTable table = table_in(*summary_of(call));
  if (emitter_of(call) != nullptr) {
    if (table.gather(call, call.input(), call.input(intensity_ ? 1 : 0), {}, false) >= table.rows().keys)
      leave_rest_to_cpu(call);
    return;
  }
  const Block& output = call.output();
  const auto column = static_cast<Column>(call->result);
  RegionResults results{table.rows(),
                        table.ranks(table.end(call)),
                        operand_of(output),
                        output.origin[0],
                        output.shape[0],
                        static_cast<int>(output.ndim > 1 ? output.origin[1] : 0),
                        static_cast<int>(output.ndim > 1 ? output.shape[1] : 1),
                        {volume_}};
  if (column == Column::centroid) std::ranges::copy(spacing_, results.scales);
  const bool is_statistic = column >= Column::sum;
  table.launcher(call, results_header)
      .run(joined("write_regions<", stored_type_of(intensity_.value_or(SLABFLOW_BOOL)), ", ",
                  stored_type_of(output.dtype), ", parts, RegionColumn{",
                  is_statistic ? static_cast<int>(RegionColumn::statistic) : call->result, "}, Fold{",
                  is_statistic ? static_cast<int>(fold_of(column)) : 0, "}>"),
           results.ranks.words, results);
}

}  // namespace slabflow
