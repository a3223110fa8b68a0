#pragma once

#include "plugins/reduce/groups/gpu/dense_table.hpp"
#include "plugins/reduce/groups/layout.hpp"
#include "plugins/reduce/groups/tally.hpp"

namespace slabflow {

/// Reduces groups whose elements lie anywhere. Its inputs are the elements and their groups, which broadcast to them.
/// Each element of the result has a tally in keyed state, under its flat index within the result's bounds.
class TalliedGroups final : public KeyedOperation {
 public:
  static Schema schema();
  TalliedGroups(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  void finish(const Outcome& /*outcome*/) const {}

  int shuffles() const override { return 1; }
  KeyRange keys_for(const Block& box) const override;
  bool combine(std::span<const RowWords> rows, std::vector<Index>& combined) const override;

  Index summary_bytes(Index most, ResultSet used) const override;
  bool can_spill() const override { return true; }
  void spill(const Call& call, RowEmitter& emitter) const override;
  std::optional<Index> finish_summary(const Call& call) const override;

 private:
  Index key_of(const Point& at) const { return flat_index(at, layout_.result.bound, layout_.result.ndim); }
  void tally(const Call& call, RowEmitter& emitter) const;
  void write(const Block& output, const RowReader& reader) const;
  DenseTable table_in(const Summary& summary) const;
  /// The result's bounds, but with one group. The slices of a DenseTable are numbered within them.
  Point slice_bounds() const;
  /// It is 0 for the axis of the groups, and for -1.
  Index slice_stride(int result_axis) const;

  GroupLayout layout_;
  Index most_elements_;
  Tally::Parts parts_;
  /// How the key grows along each axis of the input.
  Point key_strides_{};
};

}  // namespace slabflow
