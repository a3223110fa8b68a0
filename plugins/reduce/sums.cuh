// Exact sums on the GPU. A thread adds each term to a ladder of doubles, whose rungs count whole units of fixed, ever
// smaller sizes. What no rung can take goes to the thread block's limbs in shared memory, as the rungs do at the end.
#pragma once

#include "plugins/reduce/exact_sum.hpp"
#include "plugins/reduce/sweep.cuh"

namespace slabflow {

/// A term adds at most 2^rung_bits units to a rung, which has room for 2^51.
inline constexpr int rung_bits = 43;
inline constexpr int most_terms_per_thread = 128;

#ifdef __CUDACC__

static __device__ __noinline__ void add_slowly(SumLayout layout, int64_t* words, Factor a, Factor b) {
  add_product(layout, a, b, [=](int word, int64_t amount) { add_atomically(words + word, amount); });
}

template <class T>
inline constexpr int factor_digits = digits<Either<is_same<T, One>, bool, T>> - (is_same<T, One> ? 1 : 0);

/// The sum of a × b. All lanes of a warp call each method together, and keep their units the same.
template <class A, class B>
class Ladder {
 public:
  static constexpr SumLayout layout = SumLayout::of_product(bit_range<A>(), bit_range<B>());

  __device__ __forceinline__ explicit Ladder(int64_t* shared_words) : words_(shared_words) { anchor(least_top); }

  template <int Count>
  __device__ __forceinline__ void add(const A (&a)[Count], const B (&b)[Count]) {
    double terms[Count];
    double errors[Count];
    int greatest = 0;
    bool unusual = false;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      terms[i] = real(a[i]) * real(b[i]);
      errors[i] = rounds ? fma(real(a[i]), real(b[i]), -terms[i]) : 0;
      greatest = max(greatest, upper_word(terms[i]));
      unusual |= is_unusual(a[i], b[i], terms[i]);
    }
    if (__any_sync(whole_warp, unusual || greatest >= upper_word_of_power(top_))) {
      greatest = 0;
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (is_unusual(a[i], b[i], terms[i]) || upper_word(terms[i]) >= upper_word_of_power(greatest_fast_exponent)) {
          add_slowly(layout, words_, factor_of(a[i]), factor_of(b[i]));
          terms[i] = errors[i] = 0;
        }
        greatest = max(greatest, upper_word(terms[i]));
      }
      make_room(merge_over_warp(greatest, [](int x, int y) { return max(x, y); }));
    }
    climb_down(terms, errors);
  }

  /// Moves the rungs to shared memory.
  __device__ __forceinline__ void flush() {
#pragma unroll
    for (int rung = 0; rung < rung_count; ++rung) {
      const int64_t own = bits_as<int64_t>(rungs_[rung]) - bits_as<int64_t>(anchor_for(unit_of(rung)));
      if (!__any_sync(whole_warp, own != 0)) continue;
      Factor units = factor_of(merge_over_warp(own, [](int64_t x, int64_t y) { return x + y; }));
      units.exponent = unit_of(rung);
      if (threadIdx.x % 32 == 0) add_slowly(layout, words_, units, {});
    }
  }

 private:
  static constexpr int product_digits = factor_digits<A> + factor_digits<B>;
  static constexpr bool rounds = !is_same<B, One> && digits<double> < product_digits;
  static constexpr int rung_count = is_float<A> || is_float<B> ? 8 : 3;
  /// Rungs that take all of nearly every term, if terms are of like size.
  static constexpr int usual_rungs = product_digits <= 16 ? 1 : 2;
  /// Bits left free above the greatest term so far, so that the units seldom change.
  static constexpr int headroom = 3;
  static constexpr int least_top = -1074 + rung_count * rung_bits;

  template <class T>
  static __device__ __forceinline__ double real(T x) {
    if constexpr (is_same<T, One>) {
      return 1;
    } else {
      return static_cast<double>(x);
    }
  }

  static __device__ __forceinline__ int upper_word(double x) { return __double2hiint(x) & highest<int>; }
  static __device__ __forceinline__ int upper_word_of_power(int exponent) { return (exponent + 1023) << 20; }

  static __device__ __forceinline__ bool is_unusual(A a, B b, double term) {
    constexpr bool may_underflow = rounds && (is_same<A, double> || is_same<B, double>);
    return !fits_double(a) || !fits_double(b) ||
           (may_underflow && upper_word(term) < upper_word_of_power(least_fast_exponent) && real(a) != 0 &&
            real(b) != 0);
  }

  __device__ __forceinline__ int unit_of(int rung) const { return top_ - (rung + 1) * rung_bits; }

  __device__ __forceinline__ void anchor(int top) {
    top_ = top;
#pragma unroll
    for (int rung = 0; rung < rung_count; ++rung) rungs_[rung] = anchor_for(unit_of(rung));
  }

  __device__ __forceinline__ void make_room(int greatest_upper_word) {
    if (greatest_upper_word < upper_word_of_power(top_)) return;
    if (top_ != least_top || is_same<A, double> || is_same<B, double>) flush();
    anchor((greatest_upper_word >> 20) - 1022 + headroom);
  }

  /// Leaves in `rest` what is less than a unit of the rung.
  __device__ __forceinline__ void deposit(int rung, double& rest) {
    const double raised = rungs_[rung] + rest;
    rest -= raised - rungs_[rung];
    rungs_[rung] = raised;
  }

  template <int Count>
  static __device__ __forceinline__ bool any_left(const double (&terms)[Count], const double (&errors)[Count]) {
    bool left = false;
#pragma unroll
    for (int i = 0; i < Count; ++i) left |= terms[i] != 0 || (rounds && errors[i] != 0);
    return left;
  }

  /// An error is 2^53 times smaller than its term, so it goes one rung ahead.
  template <int Count>
  __device__ __forceinline__ void climb_down(double (&terms)[Count], double (&errors)[Count]) {
#pragma unroll
    for (int rung = 0; rung < rung_count; ++rung) {
      if (rung >= usual_rungs && !any_left(terms, errors)) return;
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        deposit(rung, terms[i]);
        if (rounds && rung + 1 < rung_count) deposit(rung + 1, errors[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (terms[i] != 0) add_slowly(layout, words_, factor_of(terms[i]), {});
      if (rounds && errors[i] != 0) add_slowly(layout, words_, factor_of(errors[i]), {});
    }
  }

  int64_t* words_;
  int top_;  // terms are below 2 to this power
  double rungs_[rung_count];
};

/// A thread block's share of the state of a slice, with up to two sums of these many words.
template <int FirstWords, int SecondWords>
struct SharedState {
  static constexpr int second_sum_word = first_sum_word + FirstWords;
  static constexpr int size = second_sum_word + SecondWords;
  int64_t words[size];

  __device__ __forceinline__ void clear() {
    for (int word = threadIdx.x; word < size; word += sweep_threads) words[word] = 0;
    __syncthreads();
  }

  __device__ __forceinline__ void add_to(int64_t* all_states, int64_t place) const {
    __syncthreads();
    int64_t* state = all_states + place * size;
    for (int word = threadIdx.x; word < size; word += sweep_threads) {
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
    if (threadIdx.x % 32 == 0) add_atomically(state.words + skipped_word, skipped);
  }
  state.add_to(sweep.state, place_of_slice(sweep));
}

#endif

}  // namespace slabflow
