// This rank's share of the rows of an operation with keyed state, and their way between ranks.
#pragma once

#include "core/data/rank_context.hpp"
#include "core/data/sorted_rows.hpp"

namespace slabflow {

/// Its collective methods leave failures in the rank's error.
class KeyedState final : public RowEmitter {
 public:
  KeyedState(RankContext& rank, Index row_bytes, Index summary_bytes, ResultSet used);

  /// Forgets all rows. The operation is kept until the next call.
  void begin(std::shared_ptr<const KeyedOperation> operation);
  void emit(int shuffle, Index key, RowWords words) override { shuffles_.at(shuffle)->add(key, words); }
  ResultSet used() const override { return summary_.used; }
  bool has_rows() const { return !shuffles_.at(0)->keys().empty(); }

  /// Null if the plan has none, or it has been closed since `begin`.
  const Summary* summary() const { return has_summary_ ? &summary_ : nullptr; }
  /// All of the state is in rows from now on.
  void close_summary() { has_summary_ = false; }

  /// Collective. Takes every shuffle but the last through the operation, and gives the length that this finds.
  Index regroup(Index length);
  /// Collective. The rows of the last shuffle, with at least the keys that this rank wants.
  std::shared_ptr<const RowReader> rows_for(KeyRange wanted);

  /// Writes all rows, and gives the file's size. With none, it makes no file.
  Index save(const std::filesystem::path& path);
  /// Adds the rows of such a file. False if it is damaged.
  bool restore(const std::filesystem::path& path);

 private:
  std::shared_ptr<SortedRows> make_rows(int shuffle);
  KeyRange even_share(const SortedRows& rows) const;
  std::shared_ptr<SortedRows> fetch(const SortedRows& rows, KeyRange wanted, int shuffle);

  RankContext& rank_;
  RowMemory memory_;
  Memory on_device_;
  Summary summary_;
  bool has_summary_ = false;
  std::shared_ptr<const KeyedOperation> operation_;
  std::vector<std::shared_ptr<SortedRows>> shuffles_;
};

}  // namespace slabflow
