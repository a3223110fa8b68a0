#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "slabflow/dtype.hpp"

namespace slabflow {

struct SymmetricMatrix {
  int size = 0;
  std::array<std::array<double, max_axes>, max_axes> at{};

  /// Gives the eigenvalues in descending order, and then zeros. The matrix must have no negative ones. Jacobi's
  /// rotations leave it diagonal.
  std::array<double, max_axes> eigenvalues() {
    for (bool has_turned = true; std::exchange(has_turned, false);) {
      for (int p = 0; p < size; ++p) {
        for (int q = p + 1; q < size; ++q) {
          if (!(std::abs(at[p][q]) > 0x1p-60 * (std::abs(at[p][p]) + std::abs(at[q][q])))) continue;
          rotate(p, q);
          has_turned = true;
        }
      }
    }
    std::array<double, max_axes> diagonal{};
    for (int i = 0; i < size; ++i) diagonal[i] = std::max(at[i][i], 0.0);
    std::ranges::sort(diagonal, std::greater{});
    return diagonal;
  }

 private:
  /// Turns two axes so that their common entry is 0.
  void rotate(int p, int q) {
    const double cotangent = (at[q][q] - at[p][p]) / (2 * at[p][q]);
    const double tangent = std::copysign(1.0, cotangent) / (std::abs(cotangent) + std::sqrt(cotangent * cotangent + 1));
    const double cosine = 1 / std::sqrt(tangent * tangent + 1);
    const double sine = tangent * cosine;
    at[p][p] -= tangent * at[p][q];
    at[q][q] += tangent * at[p][q];
    at[p][q] = at[q][p] = 0;
    for (int other = 0; other < size; ++other) {
      if (other == p || other == q) continue;
      const double with_p = at[other][p];
      at[other][p] = at[p][other] = cosine * with_p - sine * at[other][q];
      at[other][q] = at[q][other] = sine * with_p + cosine * at[other][q];
    }
  }
};

}  // namespace slabflow
