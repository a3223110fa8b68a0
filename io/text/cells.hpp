// The cells of text files. Each ends with its separator.
#pragma once

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::text_file {

/// Appends one element as a cell. Outside CSV a bool is 0 or 1, since numpy.loadtxt cannot read `true`.
inline void append_value(std::string& text, const HostArray& values, Index position, bool is_csv) {
  if (values.dtype() == SLABFLOW_BOOL && !is_csv) {
    text += values.get<bool>(position) ? '1' : '0';
  } else if (values.dtype() == SLABFLOW_FLOAT32 && std::isfinite(values.get<float>(position))) {
    text += fmt::to_string(values.get<float>(position));
  } else {
    text += values.text(position);
  }
  text += is_csv ? ',' : ' ';
}

/// Gives a text as a cell of a CSV file, in quotes if it needs them.
inline std::string cell_of(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text + ",";
  return fmt::format("\"{}\",", fmt::join(split(text, '"'), "\"\""));
}

}  // namespace slabflow::text_file
