#pragma once

#include "plugins/reduce/folds.hpp"
#include "plugins/reduce/groups/gpu/row.hpp"
#include "plugins/reduce/groups/growing_sum.hpp"

namespace slabflow {

/// What is known of the elements of one group, in a form that merges exactly in any order.
class Tally {
 public:
  /// What a tally keeps, beside the count.
  struct Parts {
    bool extremes = false;
    bool sum = false;
    bool squares = false;
    bool values = false;
    bool skip_nan = false;

    void include(Fold fold);
  };

  /// Adds up to 1,024 elements that lie `step` apart.
  template <class T>
  void add(const Parts& parts, const T* elements, Index step, Index length) {
    const auto for_each_number = [=](auto body) {
      for (Index i = 0; i < length; ++i) {
        if (!is_nan(elements[i * step])) body(elements[i * step]);
      }
    };
    Index numbers = 0;
    for_each_number([&](T /*x*/) { ++numbers; });
    count_ += numbers;
    has_nan_ = has_nan_ || (numbers < length && !parts.skip_nan);
    if (parts.extremes) {
      for_each_number([&](T x) {
        least_ = std::min<uint64_t>(least_, rank_key(x));
        greatest_ = std::max<uint64_t>(greatest_, rank_key(x));
      });
    }
    if (parts.sum) sum_.add_numbers(elements, step, length);
    if (parts.squares) for_each_number([&](T x) { squares_.add_product(factor_of(x), factor_of(x)); });
    if (parts.values) for_each_number([&](T x) { values_.push_back({rank_key(x), 1}); });
  }

  /// Adds what a GPU has gathered.
  void add_row(const Parts& parts, const RowLayout& layout, const Index* row);

  /// Appends its words, and leaves it empty.
  void pack(std::vector<Index>& words);
  /// Adds the packed tally at the start of `words`, and moves them on.
  void merge(RowWords& words);
  void clear();

  /// Sets one element of a result. `element` is the type of what was added.
  void put(const FoldOptions& options, DType element, const Block& result, Index position);
  long double sum() const { return has_nan_ ? quiet_nan<double>() : sum_.rounded<long double>(); }

 private:
  /// A rank key, and how often it occurs.
  struct Value {
    uint64_t key;
    Index count;
  };

  /// Leaves each key once, ascending.
  void sort_values();
  double percentile(double q, DType element);

  Index count_ = 0;
  bool has_nan_ = false;
  uint64_t least_ = highest<uint64_t>;
  uint64_t greatest_ = 0;
  GrowingSum sum_;
  GrowingSum squares_;
  std::vector<Value> values_;
};

/// The type of a statistic of groups of this array's elements.
DType result_type_of(Fold fold, const Array& input);

}  // namespace slabflow
