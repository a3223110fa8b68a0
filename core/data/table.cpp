#include "core/data/table.hpp"

#include <fcntl.h>

#include "core/base/hash.hpp"

namespace slabflow {
namespace {

constexpr size_t batch_head_words = 3;

Index hash_of_batch(const std::vector<Index>& words) {
  return static_cast<Index>(hash_of({reinterpret_cast<const char*>(&words[1]), (words.size() - 1) * sizeof(Index)}));
}

View bytes_at(void* data, Index count) {
  return View::dense(static_cast<std::byte*>(data), SLABFLOW_UINT8, Box::whole({count}));
}

/// Whether the keys of each rank lie between those of no other. Each entry is empty, or a least and a greatest key.
bool ranks_are_apart(std::vector<std::vector<Index>> spans) {
  std::erase_if(spans, [](const auto& span) { return span.empty(); });
  std::ranges::sort(spans);
  return std::ranges::adjacent_find(spans, [](const auto& a, const auto& b) { return a[1] >= b[0]; }) == spans.end();
}

}  // namespace

class Table::Column : public BoxReader {
 public:
  Column(const Table& table, size_t position, DType dtype, const Coords& shape)
      : table_(table), position_(position), dtype_(dtype), shape_(shape) {}

  void get(Mover& mover, const Box& box, std::byte* dense) const override {
    const Box rows = Box::whole(shape_).with_range(0, box.lo[0], box.hi[0]);
    if (rows == box) return table_.read(mover, position_, box.lo[0], box.extent(0), dense);
    std::vector<std::byte> whole(rows.volume() * bytes_of(dtype_));
    table_.read(mover, position_, box.lo[0], box.extent(0), whole.data());
    copy_on_host(View::dense(whole.data(), dtype_, rows).at(box), View::dense(dense, dtype_, box));
  }

 private:
  const Table& table_;
  size_t position_;
  DType dtype_;
  Coords shape_;
};

Table::Table(const TableLayout& layout, Device& device, std::filesystem::path scratch)
    : starts_{0},
      scratch_(std::move(scratch)),
      memory_{device.allocate(layout.backend_bytes), device.allocate_host(layout.host_bytes)},
      capacity_{layout.backend_bytes, layout.host_bytes, highest<Index>} {
  for (const TableLayout::Column& column : layout.columns) {
    results_.push_back(column.result);
    starts_.push_back(starts_.back() + column.row_bytes);
  }
}

void Table::clear() {
  runs_.clear();
  used_ = {};
}

Table::Segment Table::reserve(Index rows, Place first) {
  const Index bytes = rows * starts_.back();
  auto place = static_cast<size_t>(first);
  while (bytes > capacity_.at(place) - used_.at(place)) ++place;
  const Segment segment{static_cast<Place>(place), used_.at(place), rows};
  used_.at(place) += bytes;
  if (segment.place == Place::scratch && !file_) file_ = File::scratch(scratch_);
  return segment;
}

std::byte* Table::address(const Segment& segment) const {
  return memory_.at(static_cast<size_t>(segment.place)).get() + segment.offset;
}

void Table::append(Mover& mover, std::span<const RowRun> runs, std::span<void* const> columns) {
  Index rows = 0;
  for (const RowRun& run : runs) rows += run.rows;
  if (rows == 0) return;
  std::unique_lock lock(mutex_);
  const Segment segment = reserve(rows);
  Index row = 0;
  for (const RowRun& run : runs) {
    if (run.rows > 0) runs_.push_back({run, segment, std::exchange(row, row + run.rows)});
  }
  lock.unlock();
  for (size_t i = 0; i < results_.size(); ++i) {
    const Index start = starts_[i] * rows;
    const View from = bytes_at(columns[results_[i]], (starts_[i + 1] - starts_[i]) * rows);
    if (segment.place == Place::backend) {
      mover.queue().copy(from, bytes_at(address(segment) + start, from.bytes()));
      continue;
    }
    mover.download(from, [&](const Box& piece, const std::byte* dense) {
      if (segment.place == Place::scratch)
        return mover.meter().time(Phase::spill, piece.volume(),
                                  [&] { file_->write(dense, piece.volume(), segment.offset + start + piece.lo[0]); });
      std::memcpy(address(segment) + start + piece.lo[0], dense, piece.volume());
    });
  }
}

Index Table::number_rows(const Communicator& comm) {
  std::ranges::sort(runs_, {}, [](const Run& run) { return run.rows.key; });
  std::vector<Index> own;
  if (!runs_.empty()) own = {runs_.front().rows.key, runs_.back().rows.key};
  // Where ranks do not interleave, each tells the others of one run in place of all.
  const bool apart = ranks_are_apart(comm.all_gather(own));
  own.clear();
  for (const Run& run : runs_) {
    if (own.empty() || !apart) own.insert(own.end(), {run.rows.key, 0});
    own.back() += run.rows.rows;
  }
  std::vector<std::array<Index, 3>> all;  // key, rows, rank
  const std::vector<std::vector<Index>> gathered = comm.all_gather(own);
  for (int rank = 0; rank < comm.size(); ++rank) {
    for (size_t i = 0; i < gathered[rank].size(); i += 2)
      all.push_back({gathered[rank][i], gathered[rank][i + 1], rank});
  }
  std::ranges::sort(all);
  ranges_.assign(comm.size(), {});
  Index total = 0;
  for (const auto& [key, rows, rank] : all) {
    auto& ranges = ranges_[rank];
    if (ranges.empty() || ranges.back().second != total) ranges.emplace_back(total, total);
    ranges.back().second = total += rows;
  }
  auto run = runs_.begin();
  for (const auto& [first, end] : ranges_[comm.rank()]) {
    for (Index row = first; row < end; row += run++->rows.rows) run->first_row = row;
  }
  return total;
}

std::vector<Box> Table::parts(int rank, const Coords& shape) const {
  std::vector<Box> boxes;
  for (const auto& [first, end] : ranges_[rank]) boxes.push_back(Box::whole(shape).with_range(0, first, end));
  return boxes;
}

std::unique_ptr<BoxReader> Table::column(int result, DType dtype, const Coords& shape) const {
  return std::make_unique<Column>(*this, std::ranges::find(results_, result) - results_.begin(), dtype, shape);
}

void Table::read(Mover& mover, size_t column, Index first_row, Index rows, std::byte* to) const {
  const Index row_bytes = starts_[column + 1] - starts_[column];
  for (auto run = std::ranges::upper_bound(runs_, first_row, {}, &Run::first_row) - 1; rows > 0; ++run) {
    const Index skipped = first_row - run->first_row;
    const Index count = std::min(rows, run->rows.rows - skipped);
    read_run(mover, *run, column, skipped, count, to);
    to += count * row_bytes;
    first_row += count;
    rows -= count;
  }
  mover.queue().finish();
}

void Table::read_run(Mover& mover, const Run& run, size_t column, Index skipped, Index rows, std::byte* to) const {
  const Index row_bytes = starts_[column + 1] - starts_[column];
  const Segment& segment = run.segment;
  const Index start = starts_[column] * segment.rows + (run.row_in_segment + skipped) * row_bytes;
  if (segment.place == Place::scratch) {
    mover.meter().time(Phase::reload, rows * row_bytes,
                       [&] { file_->read(to, rows * row_bytes, segment.offset + start); });
  } else if (segment.place == Place::host) {
    std::memcpy(to, address(segment) + start, rows * row_bytes);
  } else {
    mover.queue().download(to, address(segment) + start, rows * row_bytes);
  }
}

// The file is a series of batches. Each has a hash of the rest, its numbers of runs and of rows, the runs, and a
// segment.
Index Table::save(Mover& mover, const std::filesystem::path& path) {
  constexpr Index batch_bytes = 1 << 20;
  std::optional<File> file;
  Index written = 0;
  for (auto next = runs_.begin();
       (next = std::find_if(next, runs_.end(), [](const Run& run) { return !run.saved; })) != runs_.end();) {
    std::vector<Index> words(batch_head_words);
    const auto first = next;
    for (; next != runs_.end() && !next->saved && words[2] * starts_.back() < batch_bytes; ++next) {
      words.insert(words.end(), {next->rows.key, next->rows.rows});
      ++words[1];
      words[2] += next->rows.rows;
    }
    const size_t segment = words.size();
    words.resize(segment + ceil_div(words[2] * starts_.back(), sizeof(Index)));
    auto* to = reinterpret_cast<std::byte*>(&words[segment]);
    for (size_t column = 0; column < results_.size(); ++column) {
      for (Run& run : std::span(first, next)) {
        read_run(mover, run, column, 0, run.rows.rows, to);
        to += run.rows.rows * (starts_[column + 1] - starts_[column]);
        run.saved = true;
      }
    }
    mover.queue().finish();
    words[0] = hash_of_batch(words);
    if (!file) file.emplace(path, O_WRONLY | O_CREAT | O_TRUNC);
    const std::span bytes = std::as_bytes(std::span(words));
    file->write(bytes.data(), std::ssize(bytes), std::exchange(written, written + std::ssize(bytes)));
  }
  if (file) file->sync();
  return written;
}

bool Table::restore(const std::filesystem::path& path) {
  const File file(path, O_RDONLY);
  const Index size = file.size();
  for (Index at = 0; at < size;) {
    std::vector<Index> words(batch_head_words);
    const auto read = [&] { file.read(reinterpret_cast<std::byte*>(words.data()), words.size() * sizeof(Index), at); };
    read();
    const Index runs = words[1];
    const Index rows = words[2];
    if (runs < 0 || rows < runs || rows > (size - at) / starts_.back()) return false;
    words.resize(batch_head_words + 2 * runs + ceil_div(rows * starts_.back(), sizeof(Index)));
    if (std::ssize(words) * Index{sizeof(Index)} > size - at) return false;
    read();
    if (words[0] != hash_of_batch(words)) return false;
    const Segment segment = reserve(rows, Place::scratch);
    const Index* run = &words[batch_head_words];
    for (Index row = 0; row < rows; row += run[1], run += 2) runs_.push_back({{run[0], run[1]}, segment, row, 0, true});
    file_->write(reinterpret_cast<const std::byte*>(run), rows * starts_.back(), segment.offset);
    at += std::ssize(words) * Index{sizeof(Index)};
  }
  return true;
}

}  // namespace slabflow
