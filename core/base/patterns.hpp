// File names with wildcards.
#pragma once

#include <string>
#include <vector>

namespace slabflow {

/// Whether the name has `*`, `?` or `[`, and is not itself that of a file.
bool is_pattern(const std::string& name);
/// In no particular order. Throws UserError if there are none.
std::vector<std::string> files_matching(const std::string& pattern);

}  // namespace slabflow
