#pragma once

#include "plugins/reduce/folds.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

/// What both ways to reduce groups share: their options, and how the axes of the input lie in the result.
struct GroupLayout {
  static std::vector<Option> options();
  explicit GroupLayout(const Request& request);

  /// Declares the result, and how it reads the input.
  void declare(const Request& request, Signature& signature) const;
  /// Refuses a key that the result has no room for.
  void check(Index key) const {
    if (key >= result.bound[group_axis]) refuse(key);
  }

  FoldOptions statistic;
  DType element;
  /// The number of groups depends on data, and the result has its bound.
  bool is_open;
  int group_axis;
  /// The result's axis for each axis of the input, or -1 if that is reduced.
  std::array<int, max_axes> result_axis{};
  Array result;

 private:
  [[noreturn]] void refuse(Index key) const;
};

}  // namespace slabflow
