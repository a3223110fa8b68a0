// The choices of the runtime's option `mode`, for the steps of an expansion.
#pragma once

namespace slabflow {

/// All but `keep`, in the runtime's order. An operation with these can hand its own `mode` on to a window.
inline constexpr const char* extension_modes = "reflect mirror nearest wrap constant";

inline constexpr double mirror_mode = 1;
inline constexpr double nearest_mode = 2;
inline constexpr double wrap_mode = 3;
inline constexpr double constant_mode = 4;
inline constexpr double keep_mode = 5;

/// The same mode among the choices of `pad`, which begin with `constant`.
constexpr double mode_of_pad(double mode) { return mode == constant_mode ? 0 : mode + 1; }

}  // namespace slabflow
