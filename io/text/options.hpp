#pragma once

#include "core/base/source.hpp"

namespace slabflow::text_file {

/// What a job says of a text file. Whatever it leaves out is found from the file.
struct TextOptions {
  std::optional<char> separator;  ///< a space stands for any run of blanks
  std::optional<char> decimal;
  std::optional<Index> skip_rows;
};

/// A text file, and how to read it.
struct TextAddress : InputAddress {
  /// Reads the options for text from the address. Throws UserError.
  explicit TextAddress(const InputAddress& address);

  TextOptions text;
};

FormatSchema input_options();

}  // namespace slabflow::text_file
