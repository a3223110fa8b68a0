// The GPU kernels that move boxes. Each function launches on `stream`; the caller checks for errors.
#pragma once

#include <cuda_runtime_api.h>

#include "core/device/device.hpp"

namespace slabflow::gpu {

void copy_box(const View& from, const View& to, cudaStream_t stream);
void fill_words(Index* words, Index count, Index value, cudaStream_t stream);
void mark_nan(const View& view, Index* least, Index mark, cudaStream_t stream);
void fill_ghosts(const GhostFill& fill, cudaStream_t stream);

}  // namespace slabflow::gpu
