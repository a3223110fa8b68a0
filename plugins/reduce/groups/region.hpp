#pragma once

#include "plugins/reduce/groups/tally.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

/// The exact measures of the elements with one label, in a form that merges in any order.
class Region {
 public:
  /// What a region keeps, beside its area.
  struct Parts {
    bool bounds = false;
    /// Sums of products of up to so many indices.
    int8_t order = 0;
    bool intensity = false;
    bool weighted_centroid = false;
  };

  explicit Region(int ndim) : ndim_(ndim) {}
  Region(int ndim, Parts parts) : ndim_(ndim) { keep(parts); }

  /// Adds `length` elements along the last axis.
  void add_run(const Point& first, Index length);
  template <class T>
  void add_intensities(const Tally::Parts& parts, Point at, const T* elements, Index step, Index length) {
    intensity_.add(parts, elements, step, length);
    for (Index i = 0; i < length && !weighted_.empty(); ++i, ++at[ndim_ - 1]) {
      for (size_t axis = 0; axis < weighted_.size(); ++axis)
        weighted_[axis].add_product(factor_of(elements[i * step]), factor_of(at[axis]));
    }
  }

  /// Takes what a GPU has gathered. The region must be empty.
  void set_to_row(const Tally::Parts& parts, const RowLayout& layout, const Index* row);

  /// Appends its words, and leaves it empty.
  void pack(std::vector<Index>& words);
  /// Adds a packed region, whose parts it takes on.
  void merge(RowWords& words);
  void clear();

  Index area() const { return area_; }
  Index first(int axis) const { return first_[axis]; }
  Index end(int axis) const { return end_[axis]; }
  double centroid(int axis) const { return centroid_of(moments_[axis], area_); }
  long double covariance(int axis, int other) const;
  long double weighted_centroid(int axis) const { return weighted_[axis].rounded<long double>() / intensity_.sum(); }
  Tally& intensity() { return intensity_; }

 private:
  void keep(Parts parts);
  /// The place among the moments of the product of two indices.
  int product_place(int axis, int other) const {
    return ndim_ + std::max(axis, other) * (std::max(axis, other) + 1) / 2 + std::min(axis, other);
  }

  int ndim_;
  Parts parts_;
  Index area_ = 0;
  Point first_{};
  Point end_{};
  /// The sums of each index, and then of the products of two. Any array of 2^42 elements keeps them below 2^127.
  std::vector<__uint128_t> moments_;
  Tally intensity_;
  std::vector<GrowingSum> weighted_;
};

}  // namespace slabflow
