// The box algebra that splits, halos, blocks and transfers are made of.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// One number for each axis: a shape, a position or strides.
class Coords {
 public:
  Coords() = default;
  Coords(std::initializer_list<Index> values) : Coords(std::span(values.begin(), values.size())) {}
  explicit Coords(std::span<const Index> values) {
    for (const Index value : values) push_back(value);
  }
  static Coords filled(int axes, Index value) {
    Coords coords;
    while (coords.size() < axes) coords.push_back(value);
    return coords;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Index& operator[](int axis) { return values_[axis]; }
  Index operator[](int axis) const { return values_[axis]; }
  Index back() const { return values_[size_ - 1]; }
  const Index* data() const { return values_.data(); }
  const Index* begin() const { return values_.data(); }
  const Index* end() const { return values_.data() + size_; }
  void push_back(Index value) { values_.at(size_++) = value; }

  Index product() const {
    Index result = 1;
    for (const Index value : *this) result *= value;
    return result;
  }
  bool operator==(const Coords&) const = default;
  bool operator<(const Coords& other) const { return std::ranges::lexicographical_compare(*this, other); }

 private:
  std::array<Index, max_axes> values_{};
  int size_ = 0;
};

/// `181x2x640`, or `scalar`.
std::string describe(const Coords& shape);

Coords prepended(Index first, const Coords& others);

/// Whether an array of this shape would have at most 2^56 elements, even if its empty axes had one each.
bool is_addressable(const Coords& shape);
/// The strides of a dense array in C order.
Coords dense_strides(const Coords& shape);

/// The indices from `lo` up to but not including `hi`. A box with no axes has one element.
struct Box {
  Coords lo;
  Coords hi;

  static Box whole(const Coords& shape) { return {Coords::filled(shape.size(), 0), shape}; }
  int axes() const { return lo.size(); }
  Index extent(int axis) const { return std::max<Index>(hi[axis] - lo[axis], 0); }
  Coords shape() const;
  Index volume() const { return shape().product(); }
  bool empty() const { return std::ranges::count(shape(), 0) > 0; }
  bool contains(const Box& other) const;
  Box grown(const Coords& before, const Coords& after) const;
  Box with_range(int axis, Index from, Index to) const;
  bool operator==(const Box&) const = default;
};

Box intersection(const Box& a, const Box& b);

/// The least box that holds both.
Box hull(const Box& a, const Box& b);

/// Disjoint boxes that cover what `a` has and `b` has not.
std::vector<Box> difference(const Box& a, const Box& b);

/// A box cut along a lattice of cells, which are numbered in C order and never stored.
class BoxGrid {
 public:
  /// Cuts fall where (index - anchor) is a multiple of `cell`.
  BoxGrid(const Box& box, const Coords& cell, const Coords& anchor);
  BoxGrid(const Box& box, const Coords& cell) : BoxGrid(box, cell, box.lo) {}
  Index size() const { return counts_.product(); }
  Box operator[](Index number) const;

 private:
  Box box_;
  Coords cell_;
  Coords first_;
  Coords counts_;
};

/// The largest cell, of whole granules and as contiguous in C order as can be, with at most `elements` elements.
/// It is one granule if nothing fits.
Coords contiguous_cell(const Coords& shape, const Coords& granule, Index elements);

}  // namespace slabflow
