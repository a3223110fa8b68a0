// The median of a large window. The elements around a tile of results are sorted once. For each axis and each position
// of the tile along it, a mask marks the sorted elements that lie within the window. A result is then found by counting
// the bits that its masks share, a word at a time.
#pragma once

#include "slabflow/private/rows.cuh"

namespace slabflow {

inline constexpr int rank_threads = 512;

struct RankTiles {
  int32_t axes;
  int32_t sizes[6];  ///< of the window
  int32_t tile[6];
  int32_t first_mask[6];
  int32_t masks;
  int32_t median;  ///< its rank in a window
  int32_t padded;  ///< a power of two that holds the elements around a tile
};

struct RankLaunch {
  RankTiles tiles;
  Operand corner;  ///< the input, from the first element of the first window
  Operand output;
  int32_t extents[6];
  uint32_t count;  ///< of tiles
  char* scratch;   ///< for each thread block in turn, unless that has it in shared memory
  int64_t scratch_bytes;
};

template <class Key>
struct Ranked {
  Key key;
  int32_t index;  ///< among the elements around the tile, in C order
};

#ifdef __CUDACC__

template <class T>
class RankedTile {
 public:
  using Key = OrderKey<T>;

  __device__ RankedTile(const RankLaunch& launch, uint32_t number, char* scratch)
      : tiles_(launch.tiles),
        launch_(launch),
        sorted_(reinterpret_cast<Ranked<Key>*>(scratch)),
        masks_(reinterpret_cast<uint32_t*>(sorted_ + tiles_.padded)),
        input_(reinterpret_cast<const T*>(launch.corner.data)),
        output_(reinterpret_cast<T*>(launch.output.data)),
        words_(tiles_.padded / 32) {
    for (int axis = tiles_.axes - 1; axis >= 0; --axis) {
      const uint32_t along = (launch.extents[axis] + tiles_.tile[axis] - 1) / tiles_.tile[axis];
      const int32_t first = number % along * tiles_.tile[axis];
      number /= along;
      extents_[axis] = min(tiles_.tile[axis], launch.extents[axis] - first);
      input_ += first * launch.corner.strides[axis];
      output_ += first * launch.output.strides[axis];
      elements_ *= around(axis);
      results_ *= extents_[axis];
    }
  }

  __device__ void run() {
    load();
    sort();
    mark();
    for (int result = threadIdx.x; result < results_; result += rank_threads) select(result);
    __syncthreads();
  }

 private:
  __device__ int around(int axis) const { return extents_[axis] + tiles_.sizes[axis] - 1; }
  /// The masks are interleaved word by word, so that threads with neighbouring results read neighbouring banks.
  __device__ uint32_t& mask(int number, int word) const { return masks_[word * tiles_.masks + number]; }

  __device__ void load() {
    for (int i = threadIdx.x; i < words_ * tiles_.masks; i += rank_threads) masks_[i] = 0;
    for (int i = threadIdx.x; i < tiles_.padded; i += rank_threads) {
      int64_t offset = 0;
      for (int axis = tiles_.axes - 1, rest = i; axis >= 0; rest /= around(axis--))
        offset += rest % around(axis) * launch_.corner.strides[axis];
      const T x = i < elements_ ? input_[offset] : T{};
      sorted_[i] = {i >= elements_ || is_nan(x) ? highest<Key> : order_key(x), i};
    }
    __syncthreads();
  }

  /// Sorts the elements by their keys, with a bitonic network.
  __device__ void sort() {
    for (int run = 2; run <= tiles_.padded; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) {
        for (int pair = threadIdx.x; pair < tiles_.padded / 2; pair += rank_threads) {
          const int first = 2 * pair - (pair & (distance - 1));
          const Ranked<Key> a = sorted_[first];
          const Ranked<Key> b = sorted_[first + distance];
          if ((a.key > b.key) != ((first & run) == 0)) continue;
          sorted_[first] = b;
          sorted_[first + distance] = a;
        }
        __syncthreads();
      }
    }
  }

  /// Each element flips its bit in the first mask that holds it, and in the mask after the last that does. A running
  /// XOR along the axis then completes the masks.
  __device__ void mark() {
    for (int rank = threadIdx.x; rank < tiles_.padded; rank += rank_threads) {
      int rest = sorted_[rank].index;
      for (int axis = tiles_.axes - 1; axis >= 0 && sorted_[rank].index < elements_; rest /= around(axis--)) {
        const int position = rest % around(axis);
        atomicXor(&mask(tiles_.first_mask[axis] + max(position - tiles_.sizes[axis] + 1, 0), rank / 32),
                  1U << rank % 32);
        if (position + 1 < extents_[axis])
          atomicXor(&mask(tiles_.first_mask[axis] + position + 1, rank / 32), 1U << rank % 32);
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < words_ * tiles_.axes; i += rank_threads) {
      uint32_t* masks = &mask(tiles_.first_mask[i / words_], i % words_);
      for (int position = 1; position < extents_[i / words_]; ++position) masks[position] ^= masks[position - 1];
    }
    __syncthreads();
  }

  __device__ void select(int result) const {
    int own[6];
    int64_t offset = 0;
#pragma unroll
    for (int axis = 5; axis >= 0; --axis) {
      if (axis >= tiles_.axes) continue;
      own[axis] = tiles_.first_mask[axis] + result % extents_[axis];
      offset += result % extents_[axis] * launch_.output.strides[axis];
      result /= extents_[axis];
    }
    const auto window = [&](int word) {
      uint32_t bits = ~0U;
#pragma unroll
      for (int axis = 0; axis < 6; ++axis) bits &= axis < tiles_.axes ? mask(own[axis], word) : ~0U;
      return bits;
    };
    if constexpr (is_float<T>) {
      // NaNs sort last, among the padding.
      for (int word = words_ - 1; word >= 0 && sorted_[32 * word + 31].key == highest<Key>; --word) {
        const uint32_t bits = window(word);
        if (bits == 0) continue;
        if (sorted_[32 * word + 31 - __clz(bits)].key != highest<Key>) break;
        output_[offset] = quiet_nan<T>();
        return;
      }
    }
    int word = 0;
    int before = tiles_.median;
    uint32_t bits = window(0);
    for (; __popc(bits) <= before; bits = window(++word)) before -= __popc(bits);
    output_[offset] = from_order_key<T>(sorted_[32 * word + __fns(bits, 0, before + 1)].key);
  }

  const RankTiles& tiles_;
  const RankLaunch& launch_;
  Ranked<Key>* sorted_;
  uint32_t* masks_;
  const T* input_;
  T* output_;
  int words_;
  int extents_[6];
  int elements_ = 1;
  int results_ = 1;
};

template <class T, bool Shared>
__device__ __forceinline__ void rank_tiles(const RankLaunch& launch) {
  extern __shared__ uint4 shared_scratch[];
  char* scratch = Shared ? reinterpret_cast<char*>(shared_scratch) : launch.scratch + blockIdx.x * launch.scratch_bytes;
  for (uint32_t tile = blockIdx.x; tile < launch.count; tile += gridDim.x) RankedTile<T>(launch, tile, scratch).run();
}

#endif

}  // namespace slabflow
