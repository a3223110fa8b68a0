// What filters do to single elements, on the CPU and the GPU alike.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

/// How a pass joins the elements under its taps, from the first in C order to the last.
enum class Join { weigh, add, least, greatest };

/// What a chain of passes takes from each element. Sums of the halves of a 64-bit integer are exact in a double.
enum class Reading { whole, upper_half, lower_half };

/// What becomes of the result of a chain. `magnitude` and `divide_halves` also take the result of the earlier chains.
enum class Ending { plain, divide, magnitude, divide_halves };

template <Reading How, class Sum, class T>
SLABFLOW_INLINE Sum read_as(T x) {
  if constexpr (How == Reading::upper_half) {
    return static_cast<Sum>(x >> 32);
  } else if constexpr (How == Reading::lower_half) {
    return static_cast<Sum>(x & 0xffffffff);
#ifdef __CUDA_ARCH__
  } else if constexpr (is_same<Sum, float> && sizeof(T) < 4) {
    // A GPU's own conversion has an eighth of the speed of an addition. So x goes into the low bits of the float 1.5 ×
    // 2^23, which is then subtracted.
    return bits_as<float>(0x4b400000 + x) - 0x1.8p23F;
#endif
  } else {
    return static_cast<Sum>(x);  // NOLINT(bugprone-signed-char-misuse)
  }
}

/// As lesser() and greater(), in one instruction where the GPU has it.
template <Join How, class T>
SLABFLOW_INLINE T pick(T a, T b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (is_same<T, float>) {
    if constexpr (How == Join::least) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    if constexpr (How == Join::greatest) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return How == Join::least ? lesser(a, b) : greater(a, b);
}

template <class T>
SLABFLOW_INLINE T least_of(T a, T b, T c) {
  return pick<Join::least>(pick<Join::least>(a, b), c);
}

template <class T>
SLABFLOW_INLINE T greatest_of(T a, T b, T c) {
  return pick<Join::greatest>(pick<Join::greatest>(a, b), c);
}

template <class T>
SLABFLOW_INLINE T middle_of(T a, T b, T c) {
  return pick<Join::greatest>(pick<Join::least>(a, b), pick<Join::least>(pick<Join::greatest>(a, b), c));
}

template <Join How, class Sum>
SLABFLOW_INLINE Sum join_first(Sum x, Sum weight) {
  return How == Join::weigh ? weight * x : x;
}

template <Join How, class Sum>
SLABFLOW_INLINE Sum join(Sum sum, Sum x, Sum weight) {
  if constexpr (How == Join::weigh) {
    return multiply_add(weight, x, sum);
  } else if constexpr (How == Join::add) {
    return sum + x;
  } else {
    return pick<How>(sum, x);
  }
}

template <Ending How, class Sum>
SLABFLOW_INLINE Sum end_chain(Sum sum, Sum before, Sum divisor) {
  if constexpr (How == Ending::plain) {
    return sum;
  } else if constexpr (How == Ending::divide) {
    return sum / divisor;
  } else if constexpr (How == Ending::divide_halves) {
    // The whole sum may need two doubles. What its rounding to one loses is used to correct the quotient.
    const Sum upper = before * Sum{0x1p32};
    const Sum whole = upper + sum;
    const Sum quotient = whole / divisor;
    return quotient + (multiply_add(-quotient, divisor, whole) + (sum - (whole - upper))) / divisor;
  } else {
    // Squares leave the range of float32 long before magnitudes do.
    return static_cast<Sum>(sqrt(multiply_add(double{sum}, double{sum}, double{before} * before)));
  }
}

/// Differences come first, so that a large offset costs no digits.
template <class Real>
SLABFLOW_INLINE Real add_curvature(Real sum, Real before, Real centre, Real after, Real weight) {
  return multiply_add((before - centre) + (after - centre), weight, sum);
}

/// The first derivative along one axis of a block.
template <class Real>
struct Slope {
  Real spacing;
  /// Positions in the block at which one neighbour is a copy of the element itself, or -1.
  int32_t one_sided[2];
  /// For uneven spacing: at each position, the weights of the differences behind and ahead.
  const Real* weights;
  /// For an accuracy above 2, `weights` instead has a weight for each element of the window, at each position. The
  /// positions from central[0] up to central[1] have even steps and room on both sides, so they need no weights.
  int32_t central[2];

  SLABFLOW_INLINE Real even(int32_t position, Real before, Real after) const {
    return (after - before) / (position == one_sided[0] || position == one_sided[1] ? spacing : 2 * spacing);
  }
  SLABFLOW_INLINE Real uneven(int64_t position, Real before, Real centre, Real after) const {
    return weights[2 * position] * (centre - before) + weights[2 * position + 1] * (after - centre);
  }
  /// `around(k)` is the element k steps ahead, for k from -Reach to Reach.
  template <int Accuracy, int Reach, class Around>
  SLABFLOW_INLINE Real accurate(int32_t position, Around around) const {
    if (position >= central[0] && position < central[1]) {
      const Real nearest = around(1) - around(-1);
      const Real second = around(2) - around(-2);
      if constexpr (Accuracy == 4) return (8 * nearest - second) / (12 * spacing);
      if constexpr (Accuracy == 6) return (45 * nearest - 9 * second + (around(3) - around(-3))) / (60 * spacing);
    }
    Real sum = 0;
    for (int k = -Reach; k <= Reach; ++k) {
      const Real weight = weights[int64_t{position} * (2 * Reach + 1) + k + Reach];
      if (weight != 0) sum = multiply_add(weight, around(k) - around(0), sum);
    }
    return sum;
  }
};

}  // namespace slabflow
