// The number that a field holds.
#pragma once

#include "io/text/scanner.hpp"

namespace slabflow::text_file {

struct Number {
  double value = 0;
  /// Whether the number has no fraction and no exponent. If so, `negative` and `magnitude` hold it exactly.
  bool whole = false;
  bool negative = false;
  uint64_t magnitude = 0;
};

/// An empty field, the usual words for a missing value and a spreadsheet's errors are NaN. Thousands may be set off by
/// the mark that is not the `decimal` one, by an apostrophe, or by a space where that cannot be a separator.
std::optional<Number> read_number(const Field& field, char decimal, char separator);
/// Tells whether the field is a number, with either a point or a comma as its decimal mark.
bool is_number(const Field& field, char separator);

}  // namespace slabflow::text_file
