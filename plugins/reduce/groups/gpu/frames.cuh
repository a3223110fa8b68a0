// Adds a stack of frames to a DenseTable, where all frames have the same keys, as rings on a detector do.
//
// Such keys may change at every pixel. So a thread block sorts the pixels of one patch by key, once, and then takes the
// frames in that order. Neighbouring threads take different frames, and change keys together.
#pragma once

#include "plugins/reduce/groups/gpu/gather.cuh"

namespace slabflow {

struct FramePatch {
  static constexpr uint32_t columns = 32;
  static constexpr uint32_t rows = 16;
  static constexpr uint32_t pixels = columns * rows;
  /// Between frames in shared memory. It is odd, so that the frames of one pixel lie in different banks.
  static constexpr uint32_t pitch = pixels + 1;
  static constexpr uint32_t threads = 256;
  /// The frames of so many patches fill the shared memory of an H100's multiprocessor.
  static constexpr int resident = 3;
  /// A pixel and its key share a word, in which the last key stands for all that do not count.
  static constexpr uint32_t no_key = highest<uint32_t> / pixels;
};

#ifdef __CUDACC__

SLABFLOW_DYNAMIC_SHARED(int64_t, frame_words);

/// Sorts the words of a patch, with a thread for each pair.
__device__ __forceinline__ void sort_patch(uint32_t* words) {
  for (uint32_t run = 2; run <= FramePatch::pixels; run *= 2) {
    for (uint32_t distance = run / 2; distance > 0; distance /= 2) {
      __syncthreads();
      const uint32_t low = threadIdx.x + (threadIdx.x & ~(distance - 1));
      const uint32_t high = low ^ (distance == run / 2 ? run - 1 : distance);
      const uint32_t first = words[low];
      words[low] = min(first, words[high]);
      words[high] = max(first, words[high]);
    }
  }
}

/// Gives a bit for each of `Count` sorted words, which is set where a run of pixels with one key ends.
template <uint32_t Count>
__device__ __forceinline__ uint64_t ends_of_runs(const uint32_t* words) {
  uint64_t ends = 0;
  uint32_t next_key = FramePatch::no_key;
#pragma unroll
  for (int i = Count - 1; i >= 0; --i) {
    const uint32_t key = words[i] / FramePatch::pixels;
    if (key != next_key) ends |= uint64_t{1} << i;
    next_key = key;
  }
  return ends;
}

/// The extents are those of the block, and a thread block takes `steps` frames, `Frames` at a time.
template <class Key, class T, uint32_t Frames, RowParts Parts, bool MayOverflow>
__device__ void gather_frames(const Gathering& gathering) {
  using Patch = FramePatch;
  constexpr uint32_t pixels_of_thread = Patch::pixels * Frames / Patch::threads;
  __shared__ uint32_t order[Patch::pixels];
  T* const values = reinterpret_cast<T*>(frame_words);
  const uint32_t across = (gathering.extents[2] + Patch::columns - 1) / Patch::columns;
  const uint32_t down = (gathering.extents[1] + Patch::rows - 1) / Patch::rows;
  const uint32_t begin = blockIdx.x / across / down * gathering.steps;
  const uint32_t end = min(begin + gathering.steps, gathering.extents[0]);

  // Each thread loads two pixels of every frame.
  int64_t greatest = -1;
  const T* sources[2];
#pragma unroll
  for (uint32_t i = 0; i < 2; ++i) {
    const uint32_t pixel = threadIdx.x + i * Patch::threads;
    const uint32_t y = blockIdx.x / across % down * Patch::rows + pixel / Patch::columns;
    const uint32_t x = blockIdx.x % across * Patch::columns + pixel % Patch::columns;
    const bool exists = y < gathering.extents[1] && x < gathering.extents[2];
    const auto offset_in = [&](const Operand& operand) {
      return exists ? y * operand.strides[1] + x * operand.strides[2] : 0;
    };
    sources[i] = reinterpret_cast<const T*>(gathering.values.data) + begin * gathering.values.strides[0] +
                 offset_in(gathering.values);
    const int64_t key =
        exists ? convert<int64_t>(reinterpret_cast<const Key*>(gathering.keys.data)[offset_in(gathering.keys)]) : -1;
    greatest = max(greatest, key);
    order[pixel] =
        (key >= 0 && key < gathering.table.keys ? static_cast<uint32_t>(key) : Patch::no_key) * Patch::pixels + pixel;
  }
  for (int distance = 16; distance > 0; distance /= 2)
    greatest = max(greatest, __shfl_xor_sync(all_lanes, greatest, distance));
  if (threadIdx.x % 32 == 0 && begin == 0) note_end(gathering, static_cast<uint64_t>(greatest) + 1);
  sort_patch(order);
  __syncthreads();

  const uint32_t own_frame = threadIdx.x % Frames;
  const uint32_t* own_order = order + threadIdx.x / Frames * pixels_of_thread;
  const T* own_values = values + own_frame * Patch::pitch;
  const uint64_t run_ends = ends_of_runs<pixels_of_thread>(own_order);
  for (uint32_t first = begin; first < end; first += Frames) {
    const uint32_t frames = min(Frames, end - first);
    __syncthreads();
#pragma unroll 16
    for (uint32_t frame = 0; frame < frames; ++frame) {
#pragma unroll
      for (uint32_t i = 0; i < 2; ++i) {
        start_copy(values + frame * Patch::pitch + threadIdx.x + i * Patch::threads, sources[i]);
        sources[i] += gathering.values.strides[0];
      }
    }
    close_batch_of_copies();
    await_copies_but<0>();
    __syncthreads();
    const int64_t slice = gathering.first_slice + (first + own_frame) * gathering.slices.strides[0];
    constexpr int64_t nowhere[1]{};
    const uint32_t* run = own_order;
    for (uint64_t ends = own_frame < frames ? run_ends : 0; ends != 0;) {
      const uint32_t length = __ffsll(ends);
      const auto element = [&](uint32_t i) { return own_values[run[i] % Patch::pixels]; };
      const auto row =
          RowAdder<Parts, MayOverflow>::of(gathering.table, *run / Patch::pixels * gathering.table.slices + slice);
      Stretch<T, 1, 0, Parts, MayOverflow> stretch;
      if (!stretch.add_all_at_once(length, element)) {
        for (uint32_t i = 0; i < length; ++i) stretch.add(row, nowhere, 0, 0, element(i));
      }
      stretch.flush(row, nowhere, 0);
      run += length;
      ends = ends >> (length - 1) >> 1;
    }
  }
}

#endif

}  // namespace slabflow
