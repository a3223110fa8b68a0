#pragma once

#include "plugins/reduce/groups/gpu/dense_table.hpp"
#include "plugins/reduce/groups/region.hpp"

namespace slabflow {

/// regionprops. Its first shuffle merges the regions of each label, the second numbers the labels that occur, and the
/// third holds them by that number, which is their row.
class RegionProperties final : public KeyedOperation {
 public:
  static Schema schema();
  RegionProperties(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  void finish(const Outcome& outcome) const;

  int shuffles() const override { return 3; }
  bool is_counted(int shuffle) const override { return shuffle == 1; }
  void regroup(int shuffle, const KeyGroup& group, RowEmitter& later, Index& length) const override;
  KeyRange keys_for(const Block& box) const override { return {box.origin[0], box.origin[0] + box.shape[0]}; }
  bool combine(std::span<const RowWords> rows, std::vector<Index>& combined) const override;

  Index summary_bytes(Index most, ResultSet used) const override;
  bool can_spill() const override { return true; }
  void spill(const Call& call, RowEmitter& emitter) const override;
  std::optional<Index> finish_summary(const Call& call) const override;

 private:
  /// The first four are also those of RegionColumn.
  enum class Column {
    label,
    area,
    centroid,
    bbox,
    equivalent_diameter,
    axis_lengths,
    sum,
    mean,
    std,
    min,
    max,
    centroid_weighted
  };

  struct Parts {
    Region::Parts region;
    Tally::Parts tally;
  };

  Parts parts_for(ResultSet used) const;
  DenseTable table_in(const Summary& summary) const;
  Fold fold_of(Column column) const;
  void measure(const Call& call, RowEmitter& emitter) const;
  void write(Column column, const Block& output, const RowReader& reader) const;
  /// The entries of a row of a column that measures positions or lengths.
  std::array<double, 2 * max_axes> geometry(Column column, const Region& region) const;

  int ndim_;
  Point bound_;
  std::optional<DType> intensity_;
  std::array<double, max_axes> spacing_{};
  std::vector<int> axes_;
  /// The volume of one element, measured along `axes_`.
  double volume_ = 1;
};

}  // namespace slabflow
