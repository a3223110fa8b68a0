#pragma once

#include "core/base/sweep_point.hpp"
#include "io/png/picture.hpp"

namespace slabflow::png {

/// The pictures side by side with one contrast, each under the values of its point. None has a longer edge than `edge`.
Image sheet_of(std::span<const Picture> pictures, std::span<const SweepPoint> points, Index edge);

}  // namespace slabflow::png
