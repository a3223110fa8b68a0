// The rows that a tiled operation emits. They stay on the rank that made them.
#pragma once

#include <mutex>

#include "core/comm/communicator.hpp"
#include "core/data/store.hpp"

namespace slabflow {

/// Rows that stand together in a table.
struct RowRun {
  Index key = 0;
  Index rows = 0;
};

struct TableLayout {
  struct Column {
    int result = 0;  ///< its number among the operation's results
    Index row_bytes = 0;
  };
  std::vector<Column> columns;
  /// Rows go to the back end's memory and then to the host's until these bytes are used, and then to scratch.
  Index backend_bytes = 0;
  Index host_bytes = 0;
};

class Table {
 public:
  Table(const TableLayout& layout, Device& device, std::filesystem::path scratch);

  /// Forgets all rows.
  void clear();
  /// Takes these runs from the columns, which lie in the back end's memory and are numbered as the operation's
  /// results. Many threads may call it at once.
  void append(Mover& mover, std::span<const RowRun> runs, std::span<void* const> columns);
  /// Collective. Puts the runs of all ranks in order, and gives the number of rows.
  Index number_rows(const Communicator& comm);

  /// Writes the rows that no call has written yet, and gives the file's size. With none, it makes no file.
  Index save(Mover& mover, const std::filesystem::path& path);
  /// Adds the rows of such a file. False if it is damaged.
  bool restore(const std::filesystem::path& path);

  /// The rows that a rank holds, as boxes of an array of this shape.
  std::vector<Box> parts(int rank, const Coords& shape) const;
  /// It serves the rows of this rank.
  std::unique_ptr<BoxReader> column(int result, DType dtype, const Coords& shape) const;

 private:
  class Column;
  /// The rows of one append, column after column.
  struct Segment {
    Place place = Place::scratch;
    Index offset = 0;
    Index rows = 0;
  };
  struct Run {
    RowRun rows;
    Segment segment;
    Index row_in_segment = 0;
    Index first_row = 0;
    bool saved = false;
  };

  Segment reserve(Index rows, Place first = Place::backend);
  /// The bytes have arrived by the queue's next finish().
  void read_run(Mover& mover, const Run& run, size_t column, Index skipped, Index rows, std::byte* to) const;
  std::byte* address(const Segment& segment) const;
  void read(Mover& mover, size_t column, Index first_row, Index rows, std::byte* to) const;

  std::vector<int> results_;   ///< the number of each kept column among the operation's results
  std::vector<Index> starts_;  ///< the bytes in a row before each kept column, and after all
  std::filesystem::path scratch_;
  std::array<Memory, 2> memory_;
  std::array<Index, 3> capacity_;
  std::array<Index, 3> used_{};
  std::optional<File> file_;
  std::mutex mutex_;
  std::vector<Run> runs_;
  std::vector<std::vector<std::pair<Index, Index>>> ranges_;  ///< by rank
};

}  // namespace slabflow
