// Exact sums on the CPU: the elements of a block are gathered into pieces, and those are added.
#include "plugins/reduce/float_pieces.hpp"
#include "plugins/reduce/sums.hpp"

namespace slabflow {
namespace {

using namespace peeling;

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
  const bool is_dot = call.input_count() == 2;
  const bool has_float_pieces = dtype == SLABFLOW_FLOAT32 && walk.step(0) == 1 && walk.row_length() >= piece_length &&
                                (!is_dot || (call.input(1).dtype == dtype && walk.step(1) == 1));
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
      if (terms_) add_piece({*terms_, state + first_sum_word}, factors[0], is_dot ? &factors[1] : nullptr, filled);
      if (squares_) add_piece({*squares_, state + squares_word()}, factors[0], factors.data(), filled);
      filled = 0;
    };
    std::optional<FloatTotals> floats;
    if (has_float_pieces && terms_ && !is_dot) floats.emplace(PartialSum(*terms_, state + first_sum_word));
    // This takes a whole piece, unless its elements differ too much in size or are not finite.
    const auto add_floats = [&](const Index* offsets, Index start) {
      const auto piece = [&](int i) {
        return reinterpret_cast<const float*>(walk.operands()[i].data) + slice + offsets[i] + start;
      };
      const std::optional<Exponents> a = floats ? floats->add(piece(0)) : scan_piece<false>(piece(0));
      if (!a) return false;
      const Exponents b = is_dot ? scan_piece<false>(piece(1)) : *a;
      if (a->spread + b.spread > most_spread_of_products) return false;
      if (is_dot) add_float_products({*terms_, state + first_sum_word}, piece(0), piece(1), a->top + b.top);
      if (squares_) add_float_products({*squares_, state + squares_word()}, piece(0), piece(0), 2 * a->top);
      return true;
    };
    walk.for_each_row([&](const Index* offsets) {
      for (Index done = 0; done < walk.row_length();) {
        if (has_float_pieces && done + piece_length <= walk.row_length() && add_floats(offsets, done)) {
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
