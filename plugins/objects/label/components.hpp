// The connected components of one tile, found among the runs of its rows.
#pragma once

#include <memory_resource>

#include "plugins/objects/connectivity.hpp"

namespace slabflow {

/// Components are numbered from 0 by their first elements in C order.
class TileComponents {
 public:
  /// Connected elements of one row.
  struct Run {
    uint32_t begin;
    uint32_t end;
  };

  /// It takes tiles up to these edges, and keeps them in the workspace.
  TileComponents(const Connectivity& connectivity, const Point& edges, void* workspace);
  static Index workspace_bytes(const Connectivity& connectivity, const Point& edges);
  /// The greatest number of runs that a box with these edges can have.
  static Index most_runs(const Connectivity& connectivity, const Point& edges);

  /// Finds the components of the elements that are not zero, or of those that are.
  void find(const Block& tile, bool of_zeros);

  /// For each component, the flat index of its first element in the whole array.
  std::span<const Index> firsts() const { return firsts_; }
  /// A number for each component, for the caller to use. They start at 0.
  std::span<Index> values() { return values_; }

  /// Calls body(run, component) for one row.
  template <class Body>
  void for_each_run(Index row, Body&& body) const {
    for (uint32_t i = row_starts_[row], end = row_starts_[row + 1]; i < end; ++i) body(runs_[i], owners_[i]);
  }

  /// Calls body(first element, length, component) for the runs of the layer from which `step` leaves the tile.
  template <class Body>
  void for_each_run_facing(const Point& step, Body&& body) const {
    const int last = box_.ndim - 1;
    PointBox layer = box_;
    for (int axis = 0; axis <= last; ++axis) {
      if (step[axis] < 0) layer.end[axis] = 1;
      if (step[axis] > 0) layer.first[axis] = box_.end[axis] - 1;
    }
    layer.rows().for_each([&](Point at) {
      const Index row = flat_index(at, box_.end.data(), last);
      uint32_t first = row_starts_[row];
      uint32_t end = row_starts_[row + 1];
      if (first < end && step[last] < 0) end = first + 1;
      if (first < end && step[last] > 0) first = end - 1;
      for (uint32_t i = first; i < end; ++i) {
        at[last] = std::max<Index>(runs_[i].begin, layer.first[last]);
        const Index length = std::min<Index>(runs_[i].end, layer.end[last]) - at[last];
        if (length > 0) body(at, length, owners_[i]);
      }
    });
  }

 private:
  /// An earlier row whose runs can touch those of a row.
  struct EarlierRow {
    Point step;
    bool is_diagonal;  ///< runs also touch if one ends where the other begins
  };

  /// 64 elements of a row.
  struct Word {
    uint64_t bits;
    uint64_t begins;  ///< of runs
    uint32_t runs_before;
  };

  template <class T>
  void add_runs(const T* row, uint32_t length, bool of_zeros);
  void join_rows(const Word* row, const Word* earlier, Index words, bool is_diagonal);
  void number_components(const Block& tile);

  bool rows_connect_;
  std::vector<EarlierRow> earlier_rows_;
  PointBox box_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::vector<uint32_t> row_starts_{&memory_};
  std::pmr::vector<Word> words_{&memory_};
  std::pmr::vector<Run> runs_{&memory_};
  /// For each run, its parent among the runs, and in the end its component.
  std::pmr::vector<uint32_t> owners_{&memory_};
  std::pmr::vector<Index> firsts_{&memory_};
  std::pmr::vector<Index> values_{&memory_};
};

}  // namespace slabflow
