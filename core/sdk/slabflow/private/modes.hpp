// The positions of choices among those of the runtime's option `mode`, for the steps of an expansion.
#pragma once

namespace slabflow {

inline constexpr double constant_mode = 4;
inline constexpr double keep_mode = 5;

}  // namespace slabflow
