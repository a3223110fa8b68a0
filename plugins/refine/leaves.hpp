// What becomes of a cell that does not split, on the CPU and the GPU alike.
#pragma once

#include "plugins/refine/tile.hpp"

namespace slabflow {

/// The results of refine, in their order.
enum RefineResult {
  leaf_origins,
  leaf_sizes,
  leaf_values,
  leaf_count,
  greatest_error,
  value_image,
  level_image,
  first_field
};

/// The words of its state: the bits of the greatest error, then the leaves of each level.
inline constexpr int error_word = 0;
inline constexpr int first_level_word = 1;
inline constexpr int refine_words = first_level_word + highest_level + 1;

/// A block, its rule, and where its leaves go: to the columns, or over the elements of `image`.
struct Leaves {
  Tile input;
  Tile tags;  ///< it may have no data
  Rule rule;
  DType real;
  int32_t dense_result;
  Tile image;
  int64_t* origins;
  int64_t* sizes;
  void* values;
  int64_t* state;

  SLABFLOW_INLINE bool paints() const { return dense_result >= 0; }

  SLABFLOW_INLINE bool is_tagged(Triple at) const { return tags.data != nullptr && tags.at<bool>(at); }

  SLABFLOW_INLINE Cell element(Triple at) const {
    const double value =
        with_type(input.dtype, [&](auto zero) { return static_cast<double>(input.at<decltype(zero)>(at)); });
    return Cell::of(value, is_tagged(at));
  }

  /// The cell's elements along an axis.
  SLABFLOW_INLINE int32_t extent_of(int level, Triple cell, int axis) const {
    return lesser(1 << level, input.extents.at[axis] - (cell.at[axis] << level));
  }

  /// The mean, rounded to the real type.
  SLABFLOW_INLINE double value_of(int level, Triple cell, const Cell& summary) const {
    if ((summary.flags & holds_nan) != 0) return quiet_nan<double>();
    const double mean =
        level == 0 ? summary.sum
                   : summary.sum / (extent_of(level, cell, 0) * extent_of(level, cell, 1) * extent_of(level, cell, 2));
    const double kept = mean < summary.low ? summary.low : (mean > summary.high ? summary.high : mean);
    return real == SLABFLOW_FLOAT32 ? static_cast<float>(kept) : kept;
  }

  /// The bits of a leaf's error, which sort as errors do.
  static SLABFLOW_INLINE int64_t error_of(double value, const Cell& summary) {
    const double above = summary.high > value ? summary.high - value : 0;
    const double below = summary.low < value ? value - summary.low : 0;
    return bits_as<int64_t>(above > below ? above : below);
  }

  SLABFLOW_INLINE void fill_row(int64_t row, int level, Triple cell, double value) const {
    for (int axis = 0; axis < 3; ++axis) {
      const int own = axis + input.axes - 3;
      if (own >= 0) origins[row * input.axes + own] = input.origin[axis] + (int64_t{cell.at[axis]} << level);
    }
    sizes[row] = int64_t{1} << level;
    put_real(values, row, value);
  }

  /// Fills a leaf's row of the table, and gives the bits of its error.
  SLABFLOW_INLINE int64_t write(int64_t row, int level, Triple cell, const Cell& summary) const {
    const double value = value_of(level, cell, summary);
    fill_row(row, level, cell, value);
    return error_of(value, summary);
  }

  SLABFLOW_INLINE void paint_element(Triple at, int level, double value) const {
    if (dense_result == value_image) return put_real(image.data, image.offset_of(at), value);
    static_cast<uint8_t*>(image.data)[image.offset_of(at)] = static_cast<uint8_t>(rule.root_level - level);
  }

  SLABFLOW_INLINE void paint(int level, Triple cell, const Cell& summary) const {
    const double value = value_of(level, cell, summary);
    for (int32_t z = 0; z < extent_of(level, cell, 0); ++z) {
      for (int32_t y = 0; y < extent_of(level, cell, 1); ++y) {
        for (int32_t x = 0; x < extent_of(level, cell, 2); ++x) {
          paint_element({{(cell.at[0] << level) + z, (cell.at[1] << level) + y, (cell.at[2] << level) + x}}, level,
                        value);
        }
      }
    }
  }

  SLABFLOW_INLINE void put_real(void* to, int64_t position, double value) const {
    if (real == SLABFLOW_FLOAT32) {
      static_cast<float*>(to)[position] = static_cast<float>(value);
    } else {
      static_cast<double*>(to)[position] = value;
    }
  }
};

}  // namespace slabflow
