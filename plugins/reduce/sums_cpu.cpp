// Exact sums on the CPU: each piece of terms is peeled into whole multiples of ever smaller units.
#include <bit>

#include "plugins/reduce/sums.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

constexpr int piece_length = 512;
constexpr int lanes = 4;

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
      Factor part = factor_of(units);
      part.exponent = unit;
      add(part, {});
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

/// Elements of one input on their way into a sum, as doubles.
class Factors {
 public:
  explicit Factors(DType dtype) : dtype_(dtype) {}

  int digits() const { return digits_of(dtype_); }
  const double* values() const { return values_.at.data(); }
  /// Whether every value is that of its element.
  bool exact() const { return exact_; }

  Factor factor(int i) const {
    if (digits() <= slabflow::digits<double>) return factor_of(values_.at[i]);
    return dtype_ == SLABFLOW_INT64 ? factor_of(static_cast<int64_t>(wide_[i])) : factor_of(wide_[i]);
  }

  void load(int position, const char* data, Index offset, Index step, int count) {
    if (position == 0) exact_ = true;
    with_type(dtype_, [&](auto zero) {
      using T = Stored<decltype(zero)>;
      const T* from = reinterpret_cast<const T*>(data) + offset;
      vectorized([=, to = values_.at.data() + position] {
        if (step == 1) {
          std::copy_n(from, count, to);
        } else {
          for (int i = 0; i < count; ++i) to[i] = static_cast<double>(from[i * step]);
        }
      });
      if constexpr (slabflow::digits<double> < slabflow::digits<T>) {
        for (int i = 0; i < count; ++i) {
          wide_[position + i] = static_cast<uint64_t>(from[i * step]);
          exact_ = exact_ && fits_double(from[i * step]);
        }
      }
    });
  }

  /// Fills the last vector with zeros.
  void pad(int count) { std::fill(values_.at.begin() + count, values_.at.begin() + round_up(count, lanes), 0); }

  Index zero_nans(int count) {
    Index found = 0;
    vectorized([&found, values = values_.at.data(), count] {
      Index nans = 0;
      for (int i = 0; i < count; ++i) {
        nans += is_nan(values[i]) ? 1 : 0;
        values[i] = is_nan(values[i]) ? 0 : values[i];
      }
      found = nans;
    });
    return found;
  }

 private:
  DType dtype_;
  bool exact_ = true;
  Piece values_;
  std::array<uint64_t, piece_length> wide_;
};

/// Sets `products` to a × b, or to a if b is null, and gives an exponent above them all.
std::optional<int> multiply(const double* a, const double* b, int count, Piece& products) {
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

/// Gives what rounding took from each product, unless some product is too small for a double to hold that.
bool find_errors(const double* a, const double* b, int count, const Piece& products, Piece& errors) {
  bool exact = true;
  vectorized(
      [=, &exact, rounded = products.at.data(), to = errors.at.data(), least = power_of_two(least_fast_exponent)] {
        Index too_small = 0;
#pragma omp simd reduction(| : too_small)
        for (int i = 0; i < count; ++i) {
          to[i] = std::fma(a[i], b[i], -rounded[i]);
          too_small |= Index{std::fabs(rounded[i]) < least} & Index{a[i] != 0} & Index{b[i] != 0};
        }
        exact = too_small == 0;
      });
  return exact;
}

/// Adds a × b, or a alone if b is null.
void add_piece(const PartialSum& sum, const Factors& a, const Factors* b, int count) {
  if (sum.is_nan()) return;
  const auto padded = static_cast<int>(round_up(count, lanes));
  const bool rounds = b != nullptr && a.digits() + b->digits() > digits<double>;
  Piece products;
  Piece errors;
  const std::optional<int> top = multiply(a.values(), b == nullptr ? nullptr : b->values(), padded, products);
  if (top.value_or(0) > greatest_fast_exponent || !a.exact() || (b != nullptr && !b->exact()) ||
      (rounds && !find_errors(a.values(), b->values(), padded, products, errors))) {
    for (int i = 0; i < count; ++i) sum.add(a.factor(i), b == nullptr ? Factor{} : b->factor(i));
    return;
  }
  sum.peel(products, padded, top);
  if (rounds && top) sum.peel(errors, padded, *top - digits<double>);
}

/// Adds float32 terms in plain doubles wherever that is exact, and peels only those totals.
class FloatTotals {
 public:
  explicit FloatTotals(const PartialSum& sum) : sum_(sum) {}

  /// Takes a whole piece, unless its terms differ too much in size or are not finite.
  bool add(const float* terms) {
    bool exact = false;
    vectorized([&exact, terms, to = totals_.at.data() + filled_] {
      std::array<double, width> totals{};
      Words greatest{};
      Words least = ~Words{};
      for (const float* next = terms; next < terms + piece_length; next += width) {
        for (int i = 0; i < width; i += 2 * lanes) {
          Words bits;
          std::memcpy(&bits, next + i, sizeof(bits));
          // Doubling drops the sign, and taking 1 away moves a zero to the top.
          bits += bits;
          greatest = bits > greatest ? bits : greatest;
          least = bits - 1 < least ? bits - 1 : least;
        }
        for (int i = 0; i < width; ++i) totals[i] += next[i];
      }
      std::ranges::copy(totals, to);
      int top = 0;
      int bottom = not_finite;
      for (int i = 0; i < 2 * lanes; ++i) {
        top = std::max(top, static_cast<int>(greatest[i] >> digits<float>));
        bottom = std::min(bottom, static_cast<int>(least[i] >> digits<float>));
      }
      exact = top < not_finite && top - bottom <= spare_bits;
    });
    if (exact) filled_ += width;
    if (filled_ == piece_length) flush();
    return exact;
  }

  void flush() {
    sum_.peel(totals_, filled_, multiply(totals_.at.data(), nullptr, filled_, totals_));
    filled_ = 0;
  }

 private:
  static constexpr int width = 16;
  static constexpr int not_finite = 255;
  /// What a double has left over for differences in exponent, when it adds its share of a piece.
  static constexpr int spare_bits = digits<double> - digits<float> - std::countr_zero(unsigned{piece_length / width});

  PartialSum sum_;
  Piece totals_;
  int filled_ = 0;
};

/// Integers of up to 32 bits need no peeling, since no row has enough of them to overflow.
template <class T>
void add_integers(const PartialSum& sum, const RowWalk& walk, Index slice) {
  walk.for_each_row([&](const Index* offsets) {
    int64_t total = 0;
    vectorized([&total, row = reinterpret_cast<const T*>(walk.operands()[0].data) + slice + offsets[0],
                length = walk.row_length()] {
      int64_t own = 0;
      // Narrow integers fill a vector better as 32-bit sums, which a piece cannot overflow.
      for (Index done = 0; done < length; done += piece_length) {
        Either<sizeof(T) <= 2, int32_t, int64_t> part = 0;
        for (Index i = done; i < std::min(done + piece_length, length); ++i) part += row[i];
        own += part;
      }
      total = own;
    });
    sum.add(factor_of(total), {});
  });
}

}  // namespace

void Sums::run_cpu(const Call& call) const {
  const SlicedBlock sliced = axes_.slice(call);
  if (axes_.folds()) return folding().run_cpu(call, sliced);
  const RowWalk& walk = sliced.within;
  std::array factors{Factors(call.input().dtype), Factors(call.input(call.input_count() - 1).dtype)};
  const DType dtype = call.input().dtype;
  const bool is_plain = terms_ && !squares_ && call.input_count() == 1 && walk.step(0) == 1;
  const bool adds_integers = is_plain && !is_real(dtype) && bytes_of(dtype) <= 4 && walk.row_length() >= 64;
  const bool adds_floats = is_plain && dtype == SLABFLOW_FLOAT32 && walk.row_length() >= piece_length;
  sliced.for_each_slice([&](Index slice, Index place) {
    int64_t* state = call->state + place * slice_words();
    if (adds_integers) {
      return with_type(dtype, [&]<class T>(T) {
        if constexpr (!is_float<T>) add_integers<Stored<T>>({*terms_, state + first_sum_word}, walk, slice);
      });
    }
    int filled = 0;
    const auto flush = [&] {
      for (Factors& input : factors) input.pad(filled);
      if (skip_nan_) state[skipped_word] += factors[0].zero_nans(filled);
      if (terms_)
        add_piece({*terms_, state + first_sum_word}, factors[0], call.input_count() == 2 ? &factors[1] : nullptr,
                  filled);
      if (squares_) add_piece({*squares_, state + squares_word()}, factors[0], factors.data(), filled);
      filled = 0;
    };
    std::optional<FloatTotals> floats;
    if (adds_floats) floats.emplace(PartialSum(*terms_, state + first_sum_word));
    walk.for_each_row([&](const Index* offsets) {
      for (Index done = 0; done < walk.row_length();) {
        if (floats && done + piece_length <= walk.row_length() &&
            floats->add(reinterpret_cast<const float*>(walk.operands()[0].data) + slice + offsets[0] + done)) {
          done += piece_length;
          continue;
        }
        const auto count = static_cast<int>(std::min<Index>(piece_length - filled, walk.row_length() - done));
        for (int i = 0; i < call.input_count(); ++i) {
          factors.at(i).load(filled, walk.operands()[i].data, slice + offsets[i] + done * walk.step(i), walk.step(i),
                             count);
        }
        done += count;
        filled += count;
        if (filled == piece_length) flush();
      }
    });
    if (filled > 0) flush();
    if (floats) floats->flush();
  });
}

}  // namespace slabflow
