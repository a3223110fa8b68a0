// Rows of words, sorted by key within a limit of memory: an external merge sort.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "core/base/file.hpp"
#include "core/device/meter.hpp"
#include "slabflow/private/keyed.hpp"

namespace slabflow {

/// The memory that several SortedRows share, and where they go beyond it.
struct RowMemory {
  Index bytes = 0;
  std::filesystem::path scratch;
  Meter& meter;
  std::atomic<Index> words_in_pages = 0;
};

/// In their packed form, rows follow one another as a key, a number of words, and those words.
void pack_row(Index key, RowWords words, std::vector<Index>& packed);

class SortedRows final : public RowReader {
 public:
  /// `combiner` may be null.
  explicit SortedRows(RowMemory& memory, const KeyedOperation* combiner = nullptr);
  SortedRows(const SortedRows&) = delete;
  SortedRows& operator=(const SortedRows&) = delete;
  ~SortedRows();

  /// Many threads may call it at once.
  void add(Index key, RowWords words);
  /// False if the words are no packed rows.
  bool add_packed(RowWords packed);
  /// Makes all rows so far readable. With `for_lookups`, a look-up then reads only the pages that hold its keys.
  void sort(bool for_lookups = false);

  void for_each(KeyRange keys, const std::function<void(const KeyGroup&)>& body) const override;
  /// Gives the rows of a range in their packed form, in batches of a few pages. An empty batch is the end.
  std::function<std::vector<Index>()> batches(KeyRange keys) const;

  KeyRange keys() const { return keys_; }
  /// The sum of the first words of all rows that were added.
  Index count() const { return count_; }
  /// A few of the keys that were added, each of which stands for `words_per_sample()` words.
  const std::vector<Index>& samples() const { return samples_; }
  Index words_per_sample() const { return words_per_sample_; }

 private:
  /// Packed rows in ascending order. Those of one key in one run share a page.
  struct Page {
    Index last_key = 0;
    Index size = 0;
    std::vector<Index> words{};  ///< empty if they lie in the file
    Index offset = 0;
  };
  using Run = std::vector<Page>;
  class Merger;

  Index page_words() const;
  void sample(Index key, Index words);
  void sort_pending(bool may_stay);
  void append(std::vector<Index>& page, const KeyGroup& group, std::vector<Index>& combined);
  void end_page(Run& run, std::vector<Index>& words);
  void merge_runs(size_t count);
  void release(Run& run);

  RowMemory& memory_;
  const KeyedOperation* combiner_;
  std::mutex mutex_;
  std::vector<Index> pending_;
  std::vector<Run> runs_;
  std::optional<File> file_;
  Index file_bytes_ = 0;
  Index last_key_written_ = 0;
  KeyRange keys_{highest<Index>, 0};
  Index count_ = 0;
  std::vector<Index> samples_;
  Index words_per_sample_ = 1;
  Index words_since_sample_ = 0;
};

}  // namespace slabflow
