// Transforms of up to 16 points, which are the steps of all longer ones. The real or imaginary part V of a point is a
// number on a GPU, and on the CPU a vector with a number from each of several lines.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

template <class V>
SLABFLOW_INLINE Complex<V> operator+(const Complex<V>& a, const Complex<V>& b) {
  return {a.real + b.real, a.imag + b.imag};
}
template <class V>
SLABFLOW_INLINE Complex<V> operator-(const Complex<V>& a, const Complex<V>& b) {
  return {a.real - b.real, a.imag - b.imag};
}
template <class V, class W>
SLABFLOW_INLINE Complex<V> operator*(const Complex<V>& a, const Complex<W>& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}
template <class V, class T>
SLABFLOW_INLINE Complex<V> scaled(const Complex<V>& a, T factor) {
  return {a.real * factor, a.imag * factor};
}
template <class V>
SLABFLOW_INLINE Complex<V> conjugate(const Complex<V>& a) {
  return {a.real, -a.imag};
}
/// Swapping the parts before and after a forward transform gives the inverse transform, but for its scale.
template <class V>
SLABFLOW_INLINE Complex<V> swapped(const Complex<V>& a) {
  return {a.imag, a.real};
}
template <class V>
SLABFLOW_INLINE Complex<V> times_minus_i(const Complex<V>& a) {
  return {a.imag, -a.real};
}

/// Gives exp(-2 pi i k / n) at compile time. Symmetry leaves an angle of up to pi / 4, where the series is short.
SLABFLOW_INLINE constexpr Complex<double> constant_root(int k, int n) {
  const int quarters = (8 * k + n) / (2 * n);
  const double angle = 1.5707963267948966192 * (4 * k - quarters * n) / n;
  double cosine = 1;
  double sine = 1;
  for (int power = 22; power > 0; power -= 2) {
    cosine = 1 - cosine * angle * angle / (power * (power - 1));
    sine = 1 - sine * angle * angle / (power * (power + 1));
  }
  Complex<double> root{cosine, -sine * angle};
  for (int turn = 0; turn < quarters; ++turn) root = {root.imag, -root.real};
  return root;
}

template <int Number>
struct Constant {
  static constexpr int value = Number;
};

/// Calls body(Constant<i>) for each i in [Begin, End).
template <int Begin, int End, class Body>
SLABFLOW_INLINE void unrolled(const Body& body) {
  if constexpr (Begin < End) {
    body(Constant<Begin>{});
    unrolled<Begin + 1, End>(body);
  }
}

template <class T, int K, int N, class V>
SLABFLOW_INLINE Complex<V> times_root(const Complex<V>& a) {
  constexpr Complex<double> root = constant_root(K % N, N);
  if constexpr (K % N == 0) {
    return a;
  } else if constexpr (4 * K % N == 0) {
    return times_minus_i(times_root<T, K - N / (N % 4 == 0 ? 4 : 2), N>(N % 4 == 0 ? a : times_minus_i(a)));
  } else {
    return a * Complex<T>{static_cast<T>(root.real), static_cast<T>(root.imag)};
  }
}

SLABFLOW_INLINE constexpr int first_factor_of(int radix) {
  if (radix > 4 && radix % 4 == 0) return 4;
  int factor = 2;
  while (factor < radix && radix % factor != 0) ++factor;
  return factor;
}

/// For an odd length. Opposite points share their cosines, and their sines but for the sign.
template <class T, int Radix, class V>
SLABFLOW_INLINE void odd_butterfly(Complex<V> (&points)[Radix]) {
  constexpr int half = Radix / 2;
  const Complex<V> first = points[0];
  Complex<V> sums[half];
  Complex<V> differences[half];
  unrolled<0, half>([&]<int J>(Constant<J>) {
    sums[J] = points[J + 1] + points[Radix - 1 - J];
    differences[J] = points[J + 1] - points[Radix - 1 - J];
    points[0] = points[0] + sums[J];
  });
  unrolled<1, half + 1>([&]<int K>(Constant<K>) {
    Complex<V> even = first;
    Complex<V> odd{};
    unrolled<0, half>([&]<int J>(Constant<J>) {
      constexpr Complex<double> root = constant_root(K * (J + 1) % Radix, Radix);
      even = even + scaled(sums[J], static_cast<T>(root.real));
      const Complex<V> term = scaled(differences[J], static_cast<T>(-root.imag));
      odd = J == 0 ? term : odd + term;
    });
    points[K] = even + times_minus_i(odd);
    points[Radix - K] = even - times_minus_i(odd);
  });
}

/// The forward transform, in place and in natural order. T is the type of one number.
template <class T, int Radix, class V>
SLABFLOW_INLINE void butterfly(Complex<V> (&points)[Radix]) {
  constexpr int rows = first_factor_of(Radix);
  if constexpr (Radix == 2) {
    const Complex<V> difference = points[0] - points[1];
    points[0] = points[0] + points[1];
    points[1] = difference;
  } else if constexpr (rows == Radix) {
    odd_butterfly<T>(points);
  } else if constexpr (Radix > 1) {
    constexpr int columns = Radix / rows;
    Complex<V> grid[rows][columns];
    unrolled<0, columns>([&]<int J>(Constant<J>) {
      Complex<V> column[rows];
      unrolled<0, rows>([&]<int I>(Constant<I>) { column[I] = points[I * columns + J]; });
      butterfly<T>(column);
      unrolled<0, rows>([&]<int I>(Constant<I>) { grid[I][J] = times_root<T, I * J, Radix>(column[I]); });
    });
    unrolled<0, rows>([&]<int I>(Constant<I>) {
      butterfly<T>(grid[I]);
      unrolled<0, columns>([&]<int J>(Constant<J>) { points[I + rows * J] = grid[I][J]; });
    });
  }
}

// A real line of 2N elements is transformed as N pairs. `root` is exp(-2 pi i k / 2N) in the next two.

/// Turns the points k and N - k of the transform of the pairs into those of the line's.
template <class T, class V>
SLABFLOW_INLINE void untangle(Complex<V>& low, Complex<V>& high, const Complex<T>& root) {
  const Complex<V> even = scaled(low + conjugate(high), T{0.5});
  const Complex<V> odd = scaled(times_minus_i(low - conjugate(high)), T{0.5}) * root;
  low = even + odd;
  high = conjugate(even - odd);
}

/// Gives twice the point k of the transform of the pairs, from the points k and N - k of the line's.
template <class T, class V>
SLABFLOW_INLINE Complex<V> tangled(const Complex<V>& low, const Complex<V>& high, const Complex<T>& root) {
  return (low + conjugate(high)) - times_minus_i((low - conjugate(high)) * conjugate(root));
}

}  // namespace slabflow
