// The units of length and time that formats for images know, each under the names that those give it.
#pragma once

#include <string>

namespace slabflow {

struct KnownUnit {
  const char* symbol;  ///< as in OME-XML, and as slabflow has it after reading an image
  const char* word;    ///< as in OME-NGFF
  const char* imagej;
  bool is_time = false;
};

/// Gives the unit with this spelling, or null if there is none.
const KnownUnit* known_unit(const std::string& spelling);
/// The symbol of a known unit. Any other text stays as it is.
std::string unit_symbol(const std::string& spelling);

}  // namespace slabflow
