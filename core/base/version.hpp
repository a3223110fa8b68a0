#pragma once

namespace slabflow {

inline constexpr const char* version = "0.1.0";

}  // namespace slabflow
