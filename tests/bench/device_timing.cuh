// What the benchmarks that are CUDA programs of their own share.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

namespace slabflow::test {

inline void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

template <class T>
std::shared_ptr<T> device_array(size_t count) {
  T* memory = nullptr;
  require(cudaMalloc(&memory, count * sizeof(T)));
  require(cudaMemset(memory, 0, count * sizeof(T)));
  return {memory, cudaFree};
}

template <class T>
std::vector<T> downloaded(const T* array, size_t count) {
  std::vector<T> copy(count);
  require(cudaMemcpy(copy.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

/// The median of five batches, on the wall clock.
template <class Run>
double milliseconds_of(int runs, Run&& run) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) run();
    require(cudaDeviceSynchronize());
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / runs;
  }
  require(cudaGetLastError());
  std::sort(times.begin(), times.end());
  return times[2];
}

}  // namespace slabflow::test
