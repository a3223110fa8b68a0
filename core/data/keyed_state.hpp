// This rank's share of the rows of an operation with keyed state, and their way between ranks.
#pragma once

#include <bitset>

#include "core/data/rank_context.hpp"
#include "core/data/sorted_rows.hpp"

namespace slabflow {

using ResultSet = std::bitset<SLABFLOW_MAX_RESULTS>;

/// Its collective methods leave failures in the rank's error.
class KeyedState final : public RowEmitter {
 public:
  KeyedState(RankContext& rank, Index bytes, ResultSet used)
      : rank_(rank), memory_{bytes, rank.scratch, rank.meter}, used_(used) {}

  /// Forgets all rows. The operation is kept until the next call.
  void begin(std::shared_ptr<const KeyedOperation> operation);
  void emit(int shuffle, Index key, RowWords words) override { shuffles_.at(shuffle)->add(key, words); }
  bool is_used(int result) const override { return used_[result]; }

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
  ResultSet used_;
  std::shared_ptr<const KeyedOperation> operation_;
  std::vector<std::shared_ptr<SortedRows>> shuffles_;
};

}  // namespace slabflow
