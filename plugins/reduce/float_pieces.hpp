// Faster ways to add whole pieces of float32 terms, or of their products, where the exponents show those to be exact.
#pragma once

#include <bit>
#include <cstring>
#include <numeric>

#include "plugins/reduce/peeling.hpp"
#include "slabflow/plugin.hpp"

namespace slabflow::peeling {

inline constexpr int floats_in_line = 16;

/// The exponents of a whole piece of float32 terms, leaving out zeros.
struct Exponents {
  int top = 0;  ///< all terms are below 2 to this power
  /// How far the least exponent lies below the greatest. It is vast if a term is not finite.
  int spread = 0;
};

/// With `Totals`, it also sets a total for each place in a line, by adding the terms in plain doubles.
template <bool Totals>
Exponents scan_piece(const float* terms, double* totals = nullptr) {
  Exponents found;
  vectorized([=, &found] {
    std::array<double, floats_in_line> sums{};
    Words greatest{};
    Words least = ~Words{};
    for (const float* line = terms; line < terms + piece_length; line += floats_in_line) {
      for (int i = 0; i < floats_in_line; i += 2 * lanes) {
        Words bits;
        std::memcpy(&bits, line + i, sizeof(bits));
        // Doubling drops the sign, and taking 1 away moves a zero to the top.
        bits += bits;
        greatest = bits > greatest ? bits : greatest;
        least = bits - 1 < least ? bits - 1 : least;
      }
      for (int i = 0; Totals && i < floats_in_line; ++i) sums[i] += line[i];
    }
    if constexpr (Totals) std::ranges::copy(sums, totals);
    constexpr int not_finite = 255;
    int top = 0;
    int bottom = not_finite;
    for (int i = 0; i < 2 * lanes; ++i) {
      top = std::max(top, static_cast<int>(greatest[i] >> digits<float>));
      bottom = std::min(bottom, static_cast<int>(least[i] >> digits<float>));
    }
    found = {top - 126, top == not_finite ? 1000 : std::max(top - bottom, 0)};
  });
  return found;
}

/// Products of float32 fit into two peels if the spreads of their factors add up to this or less.
inline constexpr int most_spread_of_products = 2 * peel_bits - 2 * digits<float>;

/// Adds a whole piece of such products, which are below 2^top, and makes both peels in one loop.
inline void add_float_products(const PartialSum& sum, const float* a, const float* b, int top) {
  const int coarse = top - peel_bits;
  const int fine = coarse - peel_bits;
  with_vector_bytes([=, &sum, upper = anchor_for(coarse), lower = anchor_for(fine)]<long Bytes> {
    std::array<uint64_t, floats_in_line> coarse_bits{};
    std::array<uint64_t, floats_in_line> fine_bits{};
    for (int line = 0; line < piece_length; line += floats_in_line) {
      // Memory would rest during this arithmetic, so it is asked for the piece after the next.
      __builtin_prefetch(a + line + Index{2} * piece_length);
      __builtin_prefetch(b + line + Index{2} * piece_length);
#pragma omp simd simdlen(Bytes / sizeof(float))
      for (int i = 0; i < floats_in_line; ++i) {
        const double product = static_cast<double>(a[line + i]) * b[line + i];
        const double raised = product + upper;
        coarse_bits[i] += bits_as<uint64_t>(raised);
        fine_bits[i] += bits_as<uint64_t>(product - (raised - upper) + lower);
      }
    }
    const auto units = [](const auto& bits, double anchor) {
      return static_cast<int64_t>(std::accumulate(bits.begin(), bits.end(), -piece_length * bits_as<uint64_t>(anchor)));
    };
    sum.add_units(units(coarse_bits, upper), coarse);
    sum.add_units(units(fine_bits, lower), fine);
  });
}

/// Adds float32 terms in plain doubles wherever that is exact, and peels only those totals.
class FloatTotals {
 public:
  explicit FloatTotals(const PartialSum& sum) : sum_(sum) {}

  /// Takes a whole piece and gives its exponents, unless its terms differ too much in size or are not finite.
  std::optional<Exponents> add(const float* terms) {
    const Exponents exponents = scan_piece<true>(terms, totals_.at.data() + filled_);
    if (exponents.spread > spare_bits) return std::nullopt;
    filled_ += floats_in_line;
    if (filled_ == piece_length) flush();
    return exponents;
  }

  void flush() {
    sum_.peel(totals_, filled_, multiply(totals_.at.data(), nullptr, filled_, totals_));
    filled_ = 0;
  }

 private:
  /// What a double has left over for differences in exponent, when it adds its share of a piece.
  static constexpr int spare_bits =
      digits<double> - digits<float> - std::countr_zero(unsigned{piece_length / floats_in_line});
  static_assert(2 * spare_bits <= most_spread_of_products, "the squares of a piece that is taken must be taken too");

  PartialSum sum_;
  Piece totals_;
  int filled_ = 0;
};

}  // namespace slabflow::peeling
