// Elements with no header, whose type and shape the job states.
#pragma once

#include "io/read/reader.hpp"

namespace slabflow::raw {

FormatSchema input_options();
std::shared_ptr<Source> open(const Opening& opening);

}  // namespace slabflow::raw
