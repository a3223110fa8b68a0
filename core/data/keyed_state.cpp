#include "core/data/keyed_state.hpp"

#include <fcntl.h>

#include "core/base/hash.hpp"

namespace slabflow {
namespace {

Index hash_of_words(RowWords words, Index shuffle) {
  return static_cast<Index>(hash_of({reinterpret_cast<const char*>(words.data()), words.size_bytes()}) + shuffle);
}

bool overlap(RowWords a, RowWords b) { return std::max(a[0], b[0]) < std::min(a[1], b[1]); }

/// Sends and receives at once. A peer of -1 is none.
void trade(const Communicator& comm, int to, std::span<Index> sent, int from, std::span<Index> received) {
  // MPI counts bytes in int.
  static constexpr size_t most_words = 1 << 26;
  const auto messages = [](int peer, std::span<Index> words) {
    std::vector<Message> pieces;
    for (size_t at = 0; peer >= 0 && at < words.size(); at += most_words)
      pieces.push_back({peer, std::as_writable_bytes(words.subspan(at, std::min(most_words, words.size() - at)))});
    return pieces;
  };
  comm.transfer(messages(to, sent), messages(from, received));
}

}  // namespace

KeyedState::KeyedState(RankContext& rank, Index row_bytes, Index summary_bytes, ResultSet used)
    : rank_(rank),
      memory_{row_bytes, rank.scratch, rank.meter},
      on_device_(summary_bytes > 0 ? rank.device.allocate(summary_bytes) : nullptr),
      summary_{on_device_.get(), summary_bytes, used} {}

std::shared_ptr<SortedRows> KeyedState::make_rows(int shuffle) {
  return std::make_shared<SortedRows>(memory_, shuffle == 0 ? operation_.get() : nullptr);
}

void KeyedState::begin(std::shared_ptr<const KeyedOperation> operation) {
  shuffles_.clear();
  has_summary_ = summary_.bytes > 0;
  operation_ = std::move(operation);
  for (int shuffle = 0; shuffle < operation_->shuffles(); ++shuffle) shuffles_.push_back(make_rows(shuffle));
}

/// The ranks own ascending ranges of keys, each with about as many words.
KeyRange KeyedState::even_share(const SortedRows& rows) const {
  std::vector<Index> own = rows.samples();
  own.push_back(rows.words_per_sample());
  std::vector<std::pair<Index, Index>> samples;  // key, words
  Index total = 0;
  for (const std::vector<Index>& theirs : rank_.comm.all_gather(own)) {
    for (const Index key : std::span(theirs).first(theirs.size() - 1))
      total += samples.emplace_back(key, theirs.back()).second;
  }
  std::ranges::sort(samples);
  const auto start = [&](int rank) {
    Index passed = 0;
    for (const auto& [key, words] : samples) {
      if (std::exchange(passed, passed + words) >= ceil_div(total, rank_.comm.size()) * rank) return key;
    }
    return highest<Index>;
  };
  return {rank_.comm.rank() == 0 ? 0 : start(rank_.comm.rank()), start(rank_.comm.rank() + 1)};
}

/// In each step, a rank sends to one other and receives from one, so that none is flooded.
std::shared_ptr<SortedRows> KeyedState::fetch(const SortedRows& rows, KeyRange wanted, int shuffle) {
  const Communicator& comm = rank_.comm;
  const std::vector<std::vector<Index>> ranges =
      comm.all_gather(std::array{rows.keys().first, rows.keys().end, wanted.first, wanted.end});
  const auto serves = [&](int holder, int reader) {
    return overlap(ranges[holder], RowWords(ranges[reader]).subspan(2));
  };
  std::shared_ptr<SortedRows> fetched = make_rows(shuffle);
  for (int step = 0; step < comm.size(); ++step) {
    int to = (comm.rank() + step) % comm.size();
    int from = (comm.rank() + comm.size() - step) % comm.size();
    std::function<std::vector<Index>()> next_batch;
    if (!serves(comm.rank(), to)) to = -1;
    if (!serves(from, comm.rank())) from = -1;
    if (to >= 0) rank_.error.attempt([&] { next_batch = rows.batches({ranges[to][2], ranges[to][3]}); });
    while (to >= 0 || from >= 0) {
      std::vector<Index> sent;
      if (to >= 0) rank_.error.attempt([&] { sent = next_batch(); });
      Index sent_size = std::ssize(sent);
      Index received_size = 0;
      trade(comm, to, {&sent_size, 1}, from, {&received_size, 1});
      std::vector<Index> received(received_size);
      rank_.meter.time(Phase::exchange, step == 0 ? 0 : sent_size * Index{sizeof(Index)},
                       [&] { trade(comm, to, sent, from, received); });
      rank_.error.attempt([&] {
        fetched->add_packed(received);
        // A sender's rows come in order, so they become pages while they are in the cache, and make one run.
        fetched->sort();
      });
      if (sent_size == 0) to = -1;
      if (received_size == 0) from = -1;
    }
  }
  return fetched;
}

Index KeyedState::regroup(Index length) {
  const Communicator& comm = rank_.comm;
  for (int shuffle = 0; shuffle + 1 < std::ssize(shuffles_); ++shuffle) {
    std::shared_ptr<SortedRows> rows = std::exchange(shuffles_[shuffle], make_rows(shuffle));
    rank_.error.attempt([&] { rows->sort(); });
    if (comm.size() > 1) rows = fetch(*rows, even_share(*rows), shuffle);
    const bool is_counted = operation_->is_counted(shuffle);
    Index before = 0;
    if (is_counted) {
      const std::vector<std::vector<Index>> counts = comm.all_gather(std::array{rows->count()});
      for (int rank = 0; rank < comm.rank(); ++rank) before += counts[rank][0];
    }
    rank_.error.attempt([&] {
      rows->sort();
      rows->for_each(rows->keys(), [&](const KeyGroup& group) {
        operation_->regroup(shuffle, {group.key, group.rows, before}, *this, length);
        for (size_t i = 0; is_counted && i < group.rows.size(); ++i) before += group.rows[i][0];
      });
    });
  }
  return comm.all_reduce(length, Combine::max);
}

std::shared_ptr<const RowReader> KeyedState::rows_for(KeyRange wanted) {
  std::shared_ptr<SortedRows> rows = shuffles_.back();
  if (rank_.comm.size() > 1) {
    rank_.error.attempt([&] { rows->sort(); });
    rows = fetch(*rows, wanted, static_cast<int>(shuffles_.size()) - 1);
  }
  rank_.error.attempt([&] { rows->sort(true); });
  return rows;
}

// The file is a series of batches. Each has a hash, the number of its shuffle, its size in words, and packed rows.
Index KeyedState::save(const std::filesystem::path& path) {
  std::optional<File> file;
  Index written = 0;
  const auto write = [&](RowWords words) {
    if (!file) file.emplace(path, O_WRONLY | O_CREAT | O_TRUNC);
    const std::span bytes = std::as_bytes(words);
    file->write(bytes.data(), std::ssize(bytes), std::exchange(written, written + std::ssize(bytes)));
  };
  for (Index shuffle = 0; shuffle < std::ssize(shuffles_); ++shuffle) {
    shuffles_[shuffle]->sort();
    const auto next_batch = shuffles_[shuffle]->batches(shuffles_[shuffle]->keys());
    for (std::vector<Index> batch = next_batch(); !batch.empty(); batch = next_batch()) {
      write(std::array{hash_of_words(batch, shuffle), shuffle, std::ssize(batch)});
      write(batch);
    }
  }
  if (file) file->sync();
  return written;
}

bool KeyedState::restore(const std::filesystem::path& path) {
  const File file(path, O_RDONLY);
  const Index size = file.size();
  for (Index at = 0; at < size;) {
    const auto read = [&](std::span<Index> words) {
      const std::span bytes = std::as_writable_bytes(words);
      file.read(bytes.data(), std::ssize(bytes), std::exchange(at, at + std::ssize(bytes)));
    };
    std::array<Index, 3> head{};
    if (size - at < Index{sizeof(head)}) return false;
    read(head);
    const auto [hash, shuffle, words] = head;
    if (shuffle < 0 || shuffle >= std::ssize(shuffles_) || words < 0 || words > (size - at) / Index{sizeof(Index)})
      return false;
    std::vector<Index> batch(words);
    read(batch);
    if (hash != hash_of_words(batch, shuffle) || !shuffles_[shuffle]->add_packed(batch)) return false;
  }
  return true;
}

}  // namespace slabflow
