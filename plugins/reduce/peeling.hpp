// Exact addition on the CPU: each piece of terms is peeled into whole multiples of ever smaller units.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "plugins/reduce/exact_sum.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow::peeling {

inline constexpr int piece_length = 512;
inline constexpr int lanes = 4;

struct alignas(64) Piece {
  std::array<double, piece_length> at;
};

using Reals [[gnu::vector_size(32), gnu::may_alias]] = double;
using Longs [[gnu::vector_size(32), gnu::may_alias]] = uint64_t;
using Words [[gnu::vector_size(32), gnu::may_alias]] = uint32_t;

/// The greatest magnitude of some doubles, to the precision of their upper words.
struct Ceiling {
  Words words{};

  void include(const Reals& values) {
    const auto magnitudes = reinterpret_cast<Words>(reinterpret_cast<Longs>(values) & (~uint64_t{0} >> 1));
    words = magnitudes > words ? magnitudes : words;
  }
  /// Gives an exponent such that all magnitudes are below 2 to that power, or nothing if all are zero.
  std::optional<int> exponent() const {
    const auto longs = reinterpret_cast<Longs>(words);
    const uint64_t top = std::max({longs[0], longs[1], longs[2], longs[3]});
    return top == 0 ? std::nullopt : std::optional(exponent_above(static_cast<int>(top >> 32)));
  }
};

class PartialSum {
 public:
  PartialSum(SumLayout layout, int64_t* words) : layout_(layout), words_(words) {}

  bool is_nan() const { return words_[SumLayout::nans] > 0; }

  void add(Factor a, Factor b) const {
    add_product(layout_, a, b, [&](int word, int64_t amount) { add_to_word(word, amount); });
  }

  void add_units(int64_t units, int exponent) const {
    const Factor part = factor_of(units);
    add({part.magnitude, exponent, part.negative}, {});
  }

  /// Adds `count` terms below 2^top, a multiple of `lanes` of them, and leaves zeros in their place.
  void peel(Piece& piece, int count, std::optional<int> top) const {
    while (top) {
      const int unit = std::max(*top - peel_bits, -1074);
      int64_t units = 0;
      vectorized([&units, &top, terms = reinterpret_cast<Reals*>(piece.at.data()), count, anchor = anchor_for(unit)] {
        Longs sum{};
        Ceiling rest;
        for (int i = 0; i < count / lanes; ++i) {
          const Reals raised = terms[i] + anchor;
          sum += reinterpret_cast<Longs>(raised);
          terms[i] -= raised - anchor;
          rest.include(terms[i]);
        }
        units = static_cast<int64_t>(sum[0] + sum[1] + sum[2] + sum[3] - count * bits_as<uint64_t>(anchor));
        top = rest.exponent();
      });
      add_units(units, unit);
    }
  }

 private:
  void add_to_word(int word, int64_t amount) const {
    words_[word] += amount;
    while (word >= SumLayout::first_limb && word + 1 < layout_.words() &&
           std::abs(words_[word]) > SumLayout::carry_at) {
      words_[word + 1] += words_[word] >> SumLayout::limb_bits;
      words_[word++] &= SumLayout::limb_mask;
    }
  }

  SumLayout layout_;
  int64_t* words_;
};

/// Sets `products` to a × b, or to a if b is null, and gives an exponent above them all.
inline std::optional<int> multiply(const double* a, const double* b, int count, Piece& products) {
  std::optional<int> top;
  vectorized([&top, x = reinterpret_cast<const Reals*>(a), y = reinterpret_cast<const Reals*>(b), count,
              to = reinterpret_cast<Reals*>(products.at.data())] {
    Ceiling ceiling;
    for (int i = 0; i < count / lanes; ++i) {
      to[i] = y == nullptr ? x[i] : x[i] * y[i];
      ceiling.include(to[i]);
    }
    top = ceiling.exponent();
  });
  return top;
}

}  // namespace slabflow::peeling
