#pragma once

namespace slabflow {

extern const char* const version;

}  // namespace slabflow
