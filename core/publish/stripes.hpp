// Lustre keeps a file on one disk unless it is told otherwise before the file is made.
#pragma once

#include "core/base/output.hpp"

namespace slabflow {

/// Has the files that are made in this folder from now on spread as the output asks. Elsewhere than on Lustre it does
/// nothing. Throws if Lustre refuses a number that the job has given.
void set_stripes(const std::filesystem::path& folder, const OutputSpec& output);

}  // namespace slabflow
