// A bitonic sort in which every comparison puts the lesser key first. Keys beyond the end of a line would be the
// greatest and never move, so a line may have any length.
#pragma once

#include "plugins/order/lines.cuh"

namespace slabflow {

/// NaN comes last, whatever its sign.
template <class T>
SLABFLOW_INLINE OrderKey<T> sort_key(T x) {
  return is_nan(x) ? highest<OrderKey<T>> : order_key(x);
}

/// What `sort` compares, and how it finds that from an input's element or from an output's.
template <class T>
struct ByValue {
  using Element = T;
  using Output = T;
  using Key = OrderKey<T>;

  SLABFLOW_INLINE static Key last() { return highest<Key>; }
  SLABFLOW_INLINE static Key of_input(const T* line, int64_t step, uint32_t position) {
    return sort_key(line[position * step]);
  }
  SLABFLOW_INLINE static Key of_output(const T* /*line*/, int64_t /*step*/, T output) { return sort_key(output); }
  SLABFLOW_INLINE static T output_of(Key key) { return from_order_key<T>(key); }
};

/// The key of a value of 64 bits, and then its position.
struct WideKey {
  int64_t value;
  int64_t position;

  SLABFLOW_INLINE bool operator<(const WideKey& other) const {
    return value < other.value || (value == other.value && position < other.position);
  }
};

/// The same for `argsort`. No two keys are equal, so any way of sorting them is stable.
template <class T>
struct ByPosition {
  static constexpr bool is_wide = sizeof(OrderKey<T>) == 8;
  using Element = T;
  using Output = int32_t;
  using Key = Either<is_wide, WideKey, int64_t>;

  SLABFLOW_INLINE static Key key_of(OrderKey<T> value, uint32_t position) {
    if constexpr (is_wide) {
      return {value, position};
    } else {
      return value * (int64_t{1} << 32) + position;
    }
  }
  SLABFLOW_INLINE static Key last() { return key_of(highest<OrderKey<T>>, highest<uint32_t>); }
  SLABFLOW_INLINE static Key of_input(const T* line, int64_t step, uint32_t position) {
    return key_of(sort_key(line[position * step]), position);
  }
  SLABFLOW_INLINE static Key of_output(const T* line, int64_t step, int32_t output) {
    return of_input(line, step, output);
  }
  SLABFLOW_INLINE static int32_t output_of(Key key) {
    if constexpr (is_wide) {
      return static_cast<int32_t>(key.position);
    } else {
      return static_cast<int32_t>(key);
    }
  }
};

inline constexpr int sort_threads = 512;
inline constexpr int sort_shared_bytes = 32 << 10;

#ifdef __CUDACC__

/// The two positions that one comparison of a step orders. The first step of a merge compares mirror images.
struct Pair {
  uint32_t low;
  uint32_t high;

  __device__ __forceinline__ Pair(uint32_t number, uint32_t distance, bool mirrors)
      : low(number + (number & ~(distance - 1))), high(low ^ (mirrors ? 2 * distance - 1 : distance)) {}
};

/// A thread block takes one segment of `Width` lines into shared memory. It sorts the input's segments, or else ends
/// a longer merge in the output's.
template <class Order, uint32_t Segment, uint32_t Width, bool EndsMerge>
__device__ void sort_segments(const Lines& lines) {
  using T = typename Order::Element;
  using Key = typename Order::Key;
  __shared__ Key keys[Segment * Width];
  __shared__ const T* sources[Width];
  __shared__ typename Order::Output* targets[Width];
  const uint32_t segments = (lines.length + Segment - 1) / Segment;
  const uint32_t begin = blockIdx.x % segments * Segment;
  const uint32_t first_line = blockIdx.x / segments * Width;
  const uint32_t width = lesser(Width, lines.count - first_line);
  const uint32_t length = lesser(Segment, lines.length - begin);
  if (threadIdx.x < width) {
    sources[threadIdx.x] = lines.first<const T>(lines.from, first_line + threadIdx.x);
    targets[threadIdx.x] =
        lines.first<typename Order::Output>(lines.to, first_line + threadIdx.x) + begin * lines.to.step;
  }
  __syncthreads();
  // The lines are permuted differently at each position, so that there are no bank conflicts whether threads go along
  // the lines or across them.
  const auto key_at = [&](uint32_t along, uint32_t line) -> Key& {
    return keys[along * Width + (line ^ along % Width)];
  };
  const auto for_each_element = [&](auto body) {
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < Segment * Width; i += sort_threads) {
      const uint32_t along = lines.to.step == 1 ? i % Segment : i / Width;
      const uint32_t line = lines.to.step == 1 ? i / Segment : i % Width;
      body(along, line, along < length && line < width);
    }
  };
  for_each_element([&](uint32_t along, uint32_t line, bool exists) {
    if (!exists) {
      key_at(along, line) = Order::last();
    } else if (EndsMerge) {
      key_at(along, line) = Order::of_output(sources[line], lines.from.step, targets[line][along * lines.to.step]);
    } else {
      key_at(along, line) = Order::of_input(sources[line], lines.from.step, begin + along);
    }
  });
#pragma unroll
  for (uint32_t run = EndsMerge ? Segment : 2; run <= Segment; run *= 2) {
#pragma unroll
    for (uint32_t distance = run / 2; distance > 0; distance /= 2) {
      __syncthreads();
#pragma unroll
      for (uint32_t first = 0; first < Segment * Width / 2; first += sort_threads) {
        const uint32_t i = first + threadIdx.x;
        if (Segment * Width / 2 < sort_threads && i >= Segment * Width / 2) continue;
        const Pair pair(i / Width, distance, !EndsMerge && distance == run / 2);
        Key& low = key_at(pair.low, i % Width);
        Key& high = key_at(pair.high, i % Width);
        const Key a = low;
        const Key b = high;
        low = b < a ? b : a;
        high = b < a ? a : b;
      }
    }
  }
  __syncthreads();
  for_each_element([&](uint32_t along, uint32_t line, bool exists) {
    if (exists) targets[line][along * lines.to.step] = Order::output_of(key_at(along, line));
  });
}

/// One step of a merge over a distance that no segment spans. Each line has `pairs` threads.
template <class Order>
__device__ void merge_step(const Lines& lines, uint32_t pairs, uint32_t distance, bool mirrors) {
  const uint32_t thread = blockIdx.x * sort_threads + threadIdx.x;
  const uint32_t line = lines.to.step == 1 ? thread / pairs : thread % lines.count;
  const Pair pair(lines.to.step == 1 ? thread % pairs : thread / lines.count, distance, mirrors);
  if (thread >= pairs * lines.count || pair.high >= lines.length) return;
  const auto* source = lines.first<const typename Order::Element>(lines.from, line);
  auto* first = lines.first<typename Order::Output>(lines.to, line);
  const auto low = first[pair.low * lines.to.step];
  const auto high = first[pair.high * lines.to.step];
  if (!(Order::of_output(source, lines.from.step, high) < Order::of_output(source, lines.from.step, low))) return;
  first[pair.low * lines.to.step] = high;
  first[pair.high * lines.to.step] = low;
}

#endif

}  // namespace slabflow
