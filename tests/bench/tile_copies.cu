// Times three ways to bring rows to a separable filter that slides down a 16384 x 16384 image: plain loads with a
// prefetch, which slabflow uses; asynchronous copies to shared memory; and Hopper's bulk copy engine.
#include <cuda_pipeline.h>

#include <cuda/barrier>

#include "slabflow/element.hpp"
#include "tests/bench/device_timing.cuh"

namespace slabflow::test {
namespace {

constexpr int edge = 16384;
constexpr int margin = 32;
constexpr int pitch = edge + 2 * margin;
constexpr int threads = 128;
constexpr int stages = 4;

enum class Way { loads, asynchronous, bulk };

/// Gives a thread block the rows of its strip, one after another, as groups of four.
template <Way How, int Halo>
class Rows {
 public:
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  static constexpr int groups = threads + 2 * Halo;

  __device__ Rows(const float4* first, int count, float4 (*ring)[groups], Barrier* arrived)
      : first_(first - Halo), count_(count), ring_(ring), arrived_(arrived) {
    if (How == Way::bulk && threadIdx.x < stages) init(arrived + threadIdx.x, 1);
    if (How == Way::bulk) __syncthreads();
    for (int row = 0; row < stages - 1; ++row) request(row);
  }

  __device__ const float4* next(int row) {
    if constexpr (How == Way::asynchronous) __pipeline_wait_prior(stages - 2);
    if constexpr (How != Way::loads) __syncthreads();
    request(row + stages - 1);
    if constexpr (How == Way::bulk) arrived_[row % stages].wait_parity(row / stages % 2 != 0);
    return (How == Way::loads ? first_ + row * (pitch / 4) : ring_[row % stages]) + threadIdx.x;
  }

 private:
  __device__ void request(int row) {
    const float4* from = first_ + row * (pitch / 4);
    if constexpr (How == Way::loads) {
      if (row < count_) asm volatile("prefetch.global.L2 [%0];" ::"l"(from + Halo + threadIdx.x));
    } else if constexpr (How == Way::asynchronous) {
      for (int i = threadIdx.x; i < groups && row < count_; i += threads)
        __pipeline_memcpy_async(&ring_[row % stages][i], from + i, sizeof(float4));
      __pipeline_commit();
    } else if (threadIdx.x == 0 && row < count_) {
      cuda::memcpy_async(ring_[row % stages], from, cuda::aligned_size_t<16>(groups * sizeof(float4)),
                         arrived_[row % stages]);
      static_cast<void>(arrived_[row % stages].arrive());
    }
  }

  const float4* first_;
  int count_;
  float4 (*ring_)[groups];
  Barrier* arrived_;
};

template <Way How, int Radius>
__global__ void __launch_bounds__(threads)
    smooth(const float* __restrict__ image, float* __restrict__ result, int slide) {
  constexpr int halo = (Radius + 3) / 4;
  using Source = Rows<How, halo>;
  __shared__ float4 ring[stages][Source::groups];
  __shared__ uint64_t barriers[stages];
  const int64_t corner = (int64_t{blockIdx.y} * slide + margin - Radius) * pitch + margin + blockIdx.x * threads * 4;
  Source rows(reinterpret_cast<const float4*>(image + corner), slide + 2 * Radius, ring,
              reinterpret_cast<typename Source::Barrier*>(barriers));
  const auto weight = [](int tap) { return 1.0F / (1 + (tap - Radius) * (tap - Radius)); };
  float partials[2 * Radius + 1][4]{};
#pragma unroll 2
  for (int row = 0; row < slide + 2 * Radius; ++row) {
    const float4* groups = rows.next(row);
    float near[8 * halo + 4];
#pragma unroll
    for (int i = 0; i <= 2 * halo; ++i) {
      const float4 group = How == Way::loads ? __ldg(groups + i) : groups[i];
      memcpy(near + 4 * i, &group, sizeof(group));
    }
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      float across = 0;
#pragma unroll
      for (int tap = 0; tap <= 2 * Radius; ++tap)
        across = fmaf(weight(tap), near[4 * halo - Radius + column + tap], across);
#pragma unroll
      for (int tap = 2 * Radius; tap >= 0; --tap)
        partials[tap][column] = fmaf(weight(tap), across, tap == 0 ? 0 : partials[tap - 1][column]);
    }
    if (row >= 2 * Radius)
      reinterpret_cast<float4*>(result + corner + int64_t{row - Radius} * pitch)[threadIdx.x] =
          bits_as<float4>(*reinterpret_cast<float4*>(partials[2 * Radius]));
  }
}

__global__ void fill(float* image) {
  image[blockIdx.x * pitch + blockIdx.y * 64 + threadIdx.x] =
      mix_bits(blockIdx.x * pitch + blockIdx.y * 64 + threadIdx.x) >> 56;
}

template <int Radius>
bool compare() {
  const auto image = device_array<float>(size_t{pitch} * pitch);
  fill<<<dim3(pitch, pitch / 64), 64>>>(image.get());
  std::vector<float> expected;
  bool right = true;
  const auto time = [&](const char* name, auto kernel) {
    const auto result = device_array<float>(size_t{pitch} * pitch);
    double best = HUGE_VAL;
    for (int slide = 4; slide <= 256; slide *= 2) {
      best = std::min(best, milliseconds_of(5, [&] {
                        kernel<<<dim3(edge / threads / 4, edge / slide), threads>>>(image.get(), result.get(), slide);
                      }));
    }
    const std::vector<float> rows = downloaded(result.get(), size_t{600} * pitch);
    if (expected.empty()) expected = rows;
    right = right && rows == expected && rows[size_t{100} * pitch + 100] > 0;
    std::printf(" %s %.3f%s", name, best, right ? "" : " WRONG");
  };
  std::printf("%d taps, ms at the best strip length:", 2 * Radius + 1);
  time("loads", smooth<Way::loads, Radius>);
  time("asynchronous", smooth<Way::asynchronous, Radius>);
  time("bulk", smooth<Way::bulk, Radius>);
  std::printf("\n");
  return right;
}

}  // namespace
}  // namespace slabflow::test

int main() {
  using slabflow::test::compare;
  return compare<1>() && compare<4>() && compare<8>() ? 0 : 1;
}
