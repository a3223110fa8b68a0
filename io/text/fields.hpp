// The fields of a line, and the numbers in them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "slabflow/dtype.hpp"

namespace slabflow::text_file {

struct Field {
  std::string_view text;  ///< without quotes and surrounding blanks
  bool quoted = false;
};

/// A space as the separator stands for any run of blanks. A comment is left out, so a line may have no fields.
void split_fields(std::string_view line, char separator, std::vector<Field>& fields);

struct Number {
  double value = 0;
  /// It has no fraction and no exponent, and these are its sign and digits.
  bool whole = false;
  bool negative = false;
  uint64_t magnitude = 0;
};

/// An empty field and the usual words for a missing value are NaN. Thousands may be set off by the mark that is not
/// the `decimal` one, by an apostrophe, or by a space where that cannot be a separator.
std::optional<Number> read_number(const Field& field, char decimal, char separator);

}  // namespace slabflow::text_file
