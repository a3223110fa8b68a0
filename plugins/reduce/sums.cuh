// Exact sums on the GPU. A thread adds each term to a short ladder of doubles, whose rungs count whole units of fixed,
// ever smaller sizes. A batch that does not fit the ladder is taken back, and peeled into units of its own instead.
// Units go to the thread block's limbs in shared memory, and those to the state.
#pragma once

#include "plugins/reduce/exact_sum.hpp"
#include "plugins/reduce/sweep.cuh"

namespace slabflow {

/// A term adds at most 2^rung_bits units to a rung, which has room for 2^51.
inline constexpr int rung_bits = 43;
inline constexpr int most_terms_per_thread = 128;

#ifdef __CUDACC__

/// Adds to a word of shared memory in halves, since a 64-bit atomic there is a spin loop.
__device__ __forceinline__ void add_in_shared(int64_t* word, int64_t amount) {
  auto* halves = reinterpret_cast<uint32_t*>(word);
  const auto lower = static_cast<uint32_t>(amount);
  const uint32_t carry = atomicAdd(halves, lower) + lower < lower ? 1 : 0;
  atomicAdd(halves + 1, static_cast<uint32_t>(amount >> 32) + carry);
}

// All lanes of a warp call the functions from here on together. One that is not inlined must bring them together again
// before it returns: after a call, the compiler of CUDA 13.0 takes that for granted, and the next vote can hang.

__device__ __forceinline__ void add_units_of_warp(SumLayout layout, int64_t* words, int64_t own, int unit_exponent) {
  if (!__any_sync(all_lanes, own != 0)) return;
  Factor units = factor_of(merge_over_warp(own, [](int64_t x, int64_t y) { return x + y; }));
  if (threadIdx.x % 32 != 0) return;
  add_finite(layout, units.negative, units.magnitude, unit_exponent,
             [=](int word, int64_t amount) { add_in_shared(words + word, amount); });
}

/// Gives a word that sorts as the magnitude of x does, and is 0 only for zero.
__device__ __forceinline__ int size_word(double x) {
  return (__double2hiint(x) & highest<int>) | (__double2loint(x) != 0 ? 1 : 0);
}

/// An exponent above every lane's size word.
__device__ __forceinline__ int exponent_above_warp(int size) {
  return exponent_above(merge_over_warp(size, [](int x, int y) { return max(x, y); }));
}

template <int Count>
__device__ __forceinline__ void peel(SumLayout layout, int64_t* words, double (&terms)[Count]) {
  while (true) {
    int size = 0;
#pragma unroll
    for (const double term : terms) size = max(size, size_word(term));
    if (!__any_sync(all_lanes, size != 0)) return;
    const int unit = exponent_above_warp(size) - peel_bits;
    const double anchor = anchor_for(unit);
    int64_t units = 0;
#pragma unroll
    for (double& term : terms) {
      const double raised = anchor + term;
      term -= raised - anchor;
      units += bits_as<int64_t>(raised) - bits_as<int64_t>(anchor);
    }
    add_units_of_warp(layout, words, units, unit);
  }
}

/// The products a × b of a batch.
template <class A, class B, int Count>
struct Products {
  static constexpr SumLayout layout = SumLayout::of_product(bit_range<A>(), bit_range<B>());
  static constexpr int product_digits = digits<A> + (is_same<B, One> ? 0 : digits<Either<is_same<B, One>, bool, B>>);
  static constexpr bool rounds = !is_same<B, One> && digits<double> < product_digits;

  A a[Count];
  B b[Count];

  __device__ __forceinline__ double second(int i) const {
    if constexpr (is_same<B, One>) {
      return 1;
    } else {
      return static_cast<double>(b[i]);
    }
  }
  __device__ __forceinline__ double term(int i) const { return static_cast<double>(a[i]) * second(i); }
  __device__ __forceinline__ double error(int i) const {
    return rounds ? fma(static_cast<double>(a[i]), second(i), -term(i)) : 0;
  }

  /// Whether the term is below `limit`, and with its error makes up the product.
  __device__ __forceinline__ bool is_ordinary(int i, double limit) const {
    constexpr bool may_underflow = rounds && (is_same<A, double> || is_same<B, double>);
    const bool underflows =
        may_underflow & (fabs(term(i)) < power_of_two(least_fast_exponent)) & (a[i] != 0) & (second(i) != 0);
    return fits_double(a[i]) & fits_double(b[i]) & (fabs(term(i)) < limit) & !underflows;
  }
};

template <class A, class B, int Count>
__device__ __noinline__ void add_any_products(int64_t* words, const Products<A, B, Count> products) {
  constexpr SumLayout layout = Products<A, B, Count>::layout;
  uint32_t ordinary = 0;
  double parts[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const bool usual = products.is_ordinary(i, power_of_two(greatest_fast_exponent));
    ordinary |= usual ? 1U << i : 0;
    parts[i] = usual ? products.term(i) : 0;
  }
  peel(layout, words, parts);
  if constexpr (Products<A, B, Count>::rounds) {
#pragma unroll
    for (int i = 0; i < Count; ++i) parts[i] = (ordinary >> i & 1) != 0 ? products.error(i) : 0;
    peel(layout, words, parts);
  }
  if (ordinary != (1U << Count) - 1) {
    const Products<A, B, Count> indexed = products;
#pragma unroll 1
    for (int i = 0; i < Count; ++i) {
      if ((ordinary >> i & 1) != 0) continue;
      add_product(layout, factor_of(indexed.a[i]), factor_of(indexed.b[i]),
                  [=](int word, int64_t amount) { add_in_shared(words + word, amount); });
    }
  }
  __syncwarp();
}

/// Gives an exponent above all the warp's products. If it were inlined, it would keep every term in a register.
template <class A, class B, int Count>
__device__ __noinline__ int exponent_above_all(const Products<A, B, Count> products) {
  int size = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) size = max(size, __double2hiint(products.term(i)) & highest<int>);
  return exponent_above_warp(size);
}

/// One thread's exact sum of products. A `Compact` ladder does not inline its rare work, which suits kernels that add
/// in many places.
template <class A, class B, bool Compact = false>
class Ladder {
 public:
  using Product = Products<A, B, 1>;
  static constexpr SumLayout layout = Product::layout;

  __device__ __forceinline__ explicit Ladder(int64_t* shared_words) : words_(shared_words) {}

  template <int Count>
  __device__ __forceinline__ void add(const A (&a)[Count], const B (&b)[Count]) {
    Products<A, B, Count> products;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      products.a[i] = a[i];
      products.b[i] = b[i];
    }
    if (top_ == unanchored) anchor(exponent_above_all(products));
    Rungs rungs = rungs_;
    bool fits = true;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      fits &= products.is_ordinary(i, power_of_two(top_)) & deposit(rungs, 0, products.term(i));
      // An error is 2^53 times smaller than its term, so it starts one rung lower.
      if constexpr (Product::rounds) fits &= deposit(rungs, 1, products.error(i));
    }
    if (__all_sync(all_lanes, fits)) {
      rungs_ = rungs;
    } else {
      add_any_products(words_, products);
      flush();
    }
  }

  __device__ __forceinline__ void flush() {
    if (top_ == unanchored) return;
    if constexpr (Compact) {
      hand_over_apart(*this);
    } else {
      hand_over();
    }
    top_ = unanchored;
  }

 private:
  /// These rungs take all bits of nearly every term, if the terms are of similar size.
  static constexpr int rungs_per_term = Product::product_digits <= 16 ? 1 : 2;
  static constexpr int rung_count = rungs_per_term + (Product::rounds ? 1 : 0);
  /// Bits left free above the greatest term of the first batch.
  static constexpr int headroom = 3;
  static constexpr int unanchored = lowest<int>;

  struct Rungs {
    double at[rung_count];
  };

  __device__ __forceinline__ int unit_of(int rung) const { return top_ - (rung + 1) * rung_bits; }

  __device__ __forceinline__ void hand_over() const {
#pragma unroll
    for (int rung = 0; rung < rung_count; ++rung) {
      add_units_of_warp(layout, words_, bits_as<int64_t>(rungs_.at[rung]) - bits_as<int64_t>(anchor_for(unit_of(rung))),
                        unit_of(rung));
    }
  }

  static __device__ __noinline__ void hand_over_apart(const Ladder ladder) {
    ladder.hand_over();
    __syncwarp();
  }

  __device__ __forceinline__ void anchor(int exponent) {
    top_ = max(-1074 + rung_count * rung_bits, min(exponent + headroom, greatest_fast_exponent));
#pragma unroll
    for (int rung = 0; rung < rung_count; ++rung) rungs_.at[rung] = anchor_for(unit_of(rung));
  }

  /// Says whether the rungs took all of it.
  static __device__ __forceinline__ bool deposit(Rungs& rungs, int first, double rest) {
    double taken = 0;
#pragma unroll
    for (int rung = first; rung < first + rungs_per_term; ++rung) {
      if (rung > first) rest -= taken;
      const double raised = rungs.at[rung] + rest;
      taken = raised - rungs.at[rung];
      rungs.at[rung] = raised;
    }
    return taken == rest;
  }

  int64_t* words_;
  int top_ = unanchored;  // terms are below 2 to this power
  Rungs rungs_{};
};

/// A thread block's share of the state of a slice, with up to two sums of these many words.
template <int FirstWords, int SecondWords>
struct SharedState {
  static constexpr int second_sum_word = first_sum_word + FirstWords;
  static constexpr int size = second_sum_word + SecondWords;
  int64_t words[size];

  __device__ __forceinline__ void clear() {
#pragma unroll 1
    for (int word = threadIdx.x; word < size; word += blockDim.x) words[word] = 0;
    __syncthreads();
  }

  __device__ __forceinline__ void add_to(int64_t* all_states, int64_t place) const {
    __syncthreads();
    int64_t* state = all_states + place * size;
    for (int word = threadIdx.x; word < size; word += blockDim.x) {
      int64_t amount = words[word];
      for (int at = word; amount != 0; ++at) {
        const int64_t total = add_atomically(state + at, amount) + amount;
        if (!can_carry(at) || (total < 0 ? -total : total) <= SumLayout::carry_at) break;
        // Whoever takes a limb out owns its carry, however many thread blocks find it full at once.
        const int64_t taken = atomicExch(reinterpret_cast<unsigned long long*>(state + at), 0);
        add_atomically(state + at, taken & SumLayout::limb_mask);
        amount = taken >> SumLayout::limb_bits;
      }
    }
  }

  static __device__ __forceinline__ bool can_carry(int word) {
    const bool second = word >= second_sum_word;
    return word >= (second ? second_sum_word : first_sum_word) + SumLayout::first_limb &&
           word + 1 < (second ? size : second_sum_word);
  }
};

/// The Accumulator of the products of A and B, of the squares of A, or of both.
template <class A, class B, bool Terms, bool Squares>
class SumAccumulator {
 public:
  using Shared = SharedState<Terms ? Ladder<A, B>::layout.words() : 0, Squares ? Ladder<A, A>::layout.words() : 0>;

  __device__ __forceinline__ SumAccumulator(Shared& shared, int64_t* state)
      : shared_(shared),
        state_(state),
        terms_(shared.words + first_sum_word),
        squares_(shared.words + Shared::second_sum_word) {
    shared.clear();
  }

  __device__ __forceinline__ void add(uint32_t valid, Group<A> a, Group<B> b = {}) {
#pragma unroll
    for (int i = 0; i < group_size; ++i) {
      a.at[i] = (valid >> i & 1) != 0 ? a.at[i] : A{};
      b.at[i] = (valid >> i & 1) != 0 ? b.at[i] : B{};
    }
    if constexpr (Terms) terms_.add(a.at, b.at);
    if constexpr (Squares) squares_.add(a.at, a.at);
    if (++groups_ % (most_terms_per_thread / group_size) == 0) flush();
  }

  __device__ __forceinline__ void finish() {
    flush();
    shared_.add_to(state_, 0);
  }

 private:
  __device__ __forceinline__ void flush() {
    if constexpr (Terms) terms_.flush();
    if constexpr (Squares) squares_.flush();
  }

  Shared& shared_;
  int64_t* state_;
  Ladder<A, B, true> terms_;
  Ladder<A, A, true> squares_;
  uint32_t groups_ = 0;
};

/// The double that is nearest to a sum, as BigNumber finds it on the host. It changes the words.
__device__ __forceinline__ double rounded_sum(SumLayout layout, int64_t* words) {
  constexpr int limb_bits = SumLayout::limb_bits;
  const bool up = words[SumLayout::positive_infinities] > 0;
  const bool down = words[SumLayout::negative_infinities] > 0;
  if (words[SumLayout::nans] > 0 || (up && down)) return quiet_nan<double>();
  if (up || down) return (up ? 1 : -1) * power_of_two(1024);
  int64_t* limbs = words + SumLayout::first_limb;
  int64_t carry = 0;
  for (int i = 0; i < layout.limbs; ++i) carry = (limbs[i] + carry) >> limb_bits;
  const int sign = carry < 0 ? -1 : 1;
  carry = 0;
  int top = -1;
  int bottom = -1;
  for (int i = 0; i < layout.limbs; ++i) {
    carry += sign * limbs[i];
    limbs[i] = carry & SumLayout::limb_mask;
    if (limbs[i] != 0) top = i;
    if (bottom < 0) bottom = top;
    carry >>= limb_bits;
  }
  if (top < 0) return 0;
  const auto bits_from = [&](int position) {
    const auto limb = [&](int i) {
      return static_cast<uint64_t>(position / limb_bits + i <= top ? limbs[position / limb_bits + i] : 0);
    };
    const int shift = position % limb_bits;
    return (limb(0) | limb(1) << limb_bits) >> shift | limb(2) << limb_bits << (limb_bits - shift);
  };
  const int width = top * limb_bits + 64 - __clzll(limbs[top]);
  // Subnormal numbers keep fewer bits.
  const int lowest_kept = max(0, max(width - digits<double>, -1074 - layout.low));
  uint64_t kept = bits_from(lowest_kept);
  if (lowest_kept > 0 && (bits_from(lowest_kept - 1) & 1) != 0) {
    const bool is_tie = bottom * limb_bits + __ffsll(limbs[bottom]) == lowest_kept;
    kept += is_tie ? kept & 1 : 1;
  }
  return ldexp(sign * static_cast<double>(kept), lowest_kept + layout.low);
}

template <class A, class B>
__device__ __forceinline__ double finish_sum(int64_t* state) {
  constexpr SumLayout layout = Ladder<A, B>::layout;
  __shared__ int64_t words[layout.words()];
  __syncwarp();
  for (int word = threadIdx.x; word < layout.words(); word += 32) {
    words[word] = state[first_sum_word + word];
    state[first_sum_word + word] = 0;
  }
  __syncwarp();
  return threadIdx.x == 0 ? rounded_sum(layout, words) : 0;
}

template <class ReadA, class ReadB>
__device__ __forceinline__ void add_products(const Sweep& sweep) {
  using Sum = Ladder<typename ReadA::Type, typename ReadB::Type>;
  __shared__ SharedState<Sum::layout.words(), 0> state;
  state.clear();
  const ReadA first(sweep, 0);
  const ReadB second(sweep, 1);
  Sum sum(state.words + first_sum_word);
#pragma unroll 1
  for (uint32_t step = 0; step < sweep.steps; ++step) {
    auto a = first.load(step);
    auto b = second.load(step);
    a.pad_with(0);
    b.pad_with(0);
    sum.add(a.at, b.at);
  }
  sum.flush();
  state.add_to(sweep.state, 0);
}

template <class Read, bool Terms, bool Squares, bool SkipNan>
__device__ __forceinline__ void add_powers(const Sweep& sweep) {
  using T = typename Read::Type;
  __shared__ SharedState<Terms ? Ladder<T, One>::layout.words() : 0, Squares ? Ladder<T, T>::layout.words() : 0> state;
  state.clear();
  const Read input(sweep, 0);
  Ladder<T, One> terms(state.words + first_sum_word);
  Ladder<T, T> squares(state.words + state.second_sum_word);
  int skipped = 0;
#pragma unroll 1
  for (uint32_t step = 0; step < sweep.steps; ++step) {
    auto batch = input.load(step);
    batch.pad_with(0);
#pragma unroll
    for (T& x : batch.at) {
      skipped += SkipNan && is_nan(x) ? 1 : 0;
      x = SkipNan && is_nan(x) ? T{0} : x;
    }
    const One ones[batch.size]{};
    if constexpr (Terms) terms.add(batch.at, ones);
    if constexpr (Squares) squares.add(batch.at, batch.at);
  }
  if constexpr (Terms) terms.flush();
  if constexpr (Squares) squares.flush();
  if constexpr (SkipNan) {
    skipped = merge_over_warp(skipped, [](int x, int y) { return x + y; });
    if (threadIdx.x % 32 == 0) add_in_shared(state.words + skipped_word, skipped);
  }
  state.add_to(sweep.state, place_of_slice(sweep));
}

#endif

}  // namespace slabflow
