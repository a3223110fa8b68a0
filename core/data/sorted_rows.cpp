#include "core/data/sorted_rows.hpp"

#include <algorithm>
#include <deque>

namespace slabflow {
namespace {

constexpr Index head_words = 2;
constexpr Index word_bytes = sizeof(Index);
/// A merge holds a page of each run, which comes to an eighth of the memory.
constexpr size_t most_merged_runs = 64;
constexpr size_t most_samples = 64;

RowWords row_at(const Index* head) { return {head + head_words, static_cast<size_t>(head[1])}; }

}  // namespace

void pack_row(Index key, RowWords words, std::vector<Index>& packed) {
  packed.push_back(key);
  packed.push_back(std::ssize(words));
  packed.insert(packed.end(), words.begin(), words.end());
}

/// Goes through some runs at once, key by key.
class SortedRows::Merger {
 public:
  Merger(const SortedRows& owner, std::span<const Run> runs, KeyRange keys) : owner_(owner), keys_(keys) {
    for (const Run& run : runs) {
      Cursor& cursor = cursors_.emplace_back();
      cursor.pages = {std::ranges::lower_bound(run, keys.first, {}, &Page::last_key), run.end()};
      turn_page(cursor);
      while (!cursor.rest.empty() && cursor.rest[0] < keys.first)
        cursor.rest = cursor.rest.subspan(head_words + cursor.rest[1]);
      taken_.push_back(&cursor);
    }
  }

  /// The group lasts until the next call.
  std::optional<KeyGroup> next() {
    const auto later = [](const Cursor* a, const Cursor* b) { return a->rest[0] > b->rest[0]; };
    for (Cursor* cursor : taken_) {
      if (cursor->rest.empty()) turn_page(*cursor);
      if (cursor->rest.empty() || cursor->rest[0] >= keys_.end) continue;
      heap_.push_back(cursor);
      std::ranges::push_heap(heap_, later);
    }
    taken_.clear();
    rows_.clear();
    if (heap_.empty()) return std::nullopt;
    const Index key = heap_[0]->rest[0];
    while (!heap_.empty() && heap_[0]->rest[0] == key) {
      std::ranges::pop_heap(heap_, later);
      RowWords& rest = taken_.emplace_back(heap_.back())->rest;
      heap_.pop_back();
      for (; !rest.empty() && rest[0] == key; rest = rest.subspan(head_words + rest[1]))
        rows_.push_back(row_at(rest.data()));
    }
    return KeyGroup{key, rows_};
  }

 private:
  struct Cursor {
    std::span<const Page> pages;  ///< after the current one
    RowWords rest;
    std::vector<Index> loaded;
  };

  void turn_page(Cursor& cursor) const {
    if (cursor.pages.empty()) return;
    const Page& page = cursor.pages.front();
    cursor.pages = cursor.pages.subspan(1);
    cursor.rest = page.words;
    if (!page.words.empty()) return;
    cursor.loaded.resize(page.size);
    owner_.memory_.meter.time(Phase::reload, page.size * word_bytes, [&] {
      owner_.file_->read(reinterpret_cast<std::byte*>(cursor.loaded.data()), page.size * word_bytes, page.offset);
    });
    cursor.rest = cursor.loaded;
  }

  const SortedRows& owner_;
  KeyRange keys_;
  std::deque<Cursor> cursors_;
  std::vector<Cursor*> heap_;
  std::vector<Cursor*> taken_;  ///< out of the heap, for the current key
  std::vector<RowWords> rows_;
};

SortedRows::SortedRows(RowMemory& memory, const KeyedOperation* combiner) : memory_(memory), combiner_(combiner) {}

SortedRows::~SortedRows() {
  for (Run& run : runs_) release(run);
}

void SortedRows::release(Run& run) {
  for (const Page& page : std::exchange(run, {})) memory_.words_in_pages -= std::ssize(page.words);
}

Index SortedRows::page_words() const { return std::clamp<Index>(memory_.bytes / 512, 512, 128 << 10) / word_bytes; }

void SortedRows::add(Index key, RowWords words) {
  // Several shuffles fill at once, and sorting one takes as much again.
  const Index most_pending = std::clamp<Index>(memory_.bytes / 32, 4 << 10, 32 << 20) / word_bytes;
  const std::lock_guard lock(mutex_);
  // Growing by steps would copy the rows again and again. Pages that are never touched cost nothing.
  if (std::ssize(pending_) > page_words()) pending_.reserve(most_pending + page_words());
  pack_row(key, words, pending_);
  keys_ = {std::min(keys_.first, key), std::max(keys_.end, key + 1)};
  count_ = wrapping_add(count_, words.empty() ? 0 : words[0]);
  sample(key, head_words + std::ssize(words));
  if (std::ssize(pending_) >= most_pending) sort_pending(true);
}

bool SortedRows::add_packed(RowWords packed) {
  for (; !packed.empty(); packed = packed.subspan(head_words + packed[1])) {
    if (std::ssize(packed) < head_words || packed[1] < 0 || packed[1] > std::ssize(packed) - head_words) return false;
    add(packed[0], row_at(packed.data()));
  }
  return true;
}

void SortedRows::sample(Index key, Index words) {
  for (words_since_sample_ += words; words_since_sample_ >= words_per_sample_;) {
    words_since_sample_ -= words_per_sample_;
    samples_.push_back(key);
    if (samples_.size() < most_samples) continue;
    for (size_t i = 0; i < most_samples / 2; ++i) samples_[i] = samples_[2 * i + 1];
    samples_.resize(most_samples / 2);
    words_per_sample_ *= 2;
  }
}

void SortedRows::sort_pending(bool may_stay) {
  std::vector<Index> unsorted = std::exchange(pending_, {});
  std::vector<std::pair<Index, Index>> order;  // key, position
  for (Index at = 0; at < std::ssize(unsorted); at += head_words + unsorted[at + 1])
    order.emplace_back(unsorted[at], at);
  if (!std::ranges::is_sorted(order)) std::ranges::sort(order);
  const auto keys = std::ranges::count_if(
      order, [&](const auto& entry) { return &entry == order.data() || entry.first != (&entry - 1)->first; });
  // Rows of few keys shrink so much that they can wait for more.
  const bool tries_to_stay = may_stay && combiner_ != nullptr && 4 * keys < std::ssize(order);
  Run run;
  std::vector<Index> page;
  std::vector<Index> combined;
  std::vector<RowWords> rows;
  for (auto next = order.begin(); next != order.end();) {
    const Index key = next->first;
    for (rows.clear(); next != order.end() && next->first == key; ++next)
      rows.push_back(row_at(&unsorted[next->second]));
    append(page, {key, rows}, combined);
    const Index limit = tries_to_stay && run.empty() ? std::ssize(unsorted) / 2 : page_words();
    if (std::ssize(page) >= limit) end_page(run, page);
  }
  if (tries_to_stay && run.empty()) return pending_.swap(page);
  end_page(run, page);
  if (run.empty()) return;
  // Rows that come in order make one long run, which needs no merge.
  if (runs_.empty() || runs_.back().back().last_key >= order[0].first) runs_.emplace_back();
  std::ranges::move(run, std::back_inserter(runs_.back()));
}

void SortedRows::append(std::vector<Index>& page, const KeyGroup& group, std::vector<Index>& combined) {
  last_key_written_ = group.key;
  if (combiner_ != nullptr && group.rows.size() > 1 && combiner_->combine(group.rows, combined))
    return pack_row(group.key, combined, page);
  for (const RowWords row : group.rows) pack_row(group.key, row, page);
}

void SortedRows::end_page(Run& run, std::vector<Index>& words) {
  if (words.empty()) return;
  Page& page = run.emplace_back(Page{last_key_written_, std::ssize(words)});
  const Index bytes = page.size * word_bytes;
  if (2 * (memory_.words_in_pages * word_bytes + bytes) <= memory_.bytes) {
    memory_.words_in_pages += page.size;
    page.words.assign(words.begin(), words.end());
  } else {
    if (!file_) file_ = File::scratch(memory_.scratch);
    page.offset = std::exchange(file_bytes_, file_bytes_ + bytes);
    memory_.meter.time(Phase::spill, bytes,
                       [&] { file_->write(reinterpret_cast<const std::byte*>(words.data()), bytes, page.offset); });
  }
  words.clear();
}

/// Replaces the oldest runs with one.
void SortedRows::merge_runs(size_t count) {
  Run merged;
  std::vector<Index> page;
  std::vector<Index> combined;
  Merger merger(*this, std::span(runs_).first(count), keys_);
  while (const std::optional<KeyGroup> group = merger.next()) {
    append(page, *group, combined);
    if (std::ssize(page) >= page_words()) end_page(merged, page);
  }
  end_page(merged, page);
  for (Run& run : std::span(runs_).first(count)) release(run);
  std::erase_if(runs_, [](const Run& run) { return run.empty(); });
  runs_.push_back(std::move(merged));
}

void SortedRows::sort(bool for_lookups) {
  sort_pending(false);
  while (runs_.size() > (for_lookups ? 1 : most_merged_runs)) merge_runs(std::min(runs_.size(), most_merged_runs));
}

void SortedRows::for_each(KeyRange keys, const std::function<void(const KeyGroup&)>& body) const {
  Merger merger(*this, runs_, keys);
  while (const std::optional<KeyGroup> group = merger.next()) body(*group);
}

std::function<std::vector<Index>()> SortedRows::batches(KeyRange keys) const {
  return [this, merger = std::make_shared<Merger>(*this, runs_, keys)] {
    std::vector<Index> packed;
    packed.reserve(9 * page_words());
    for (std::optional<KeyGroup> group; std::ssize(packed) < 8 * page_words() && (group = merger->next());) {
      for (const RowWords row : group->rows) pack_row(group->key, row, packed);
    }
    return packed;
  };
}

}  // namespace slabflow
