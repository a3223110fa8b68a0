#include "core/device/box_kernels.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow::gpu {
namespace {

constexpr unsigned threads = 256;

unsigned blocks_for(Index count) { return static_cast<unsigned>(ceil_div(count, threads)); }

template <class Body>
void with_word_of(Index bytes, Body&& body) {
  switch (bytes) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    case 8: return body(uint64_t{});
    default: return body(uint4{});
  }
}

/// Strides are in words.
struct CopyShape {
  int axes;
  uint32_t count;
  uint32_t extents[max_axes];
  Index from[max_axes];
  Index to[max_axes];
};

template <class Word>
__global__ void copy_kernel(const Word* from, Word* to, const __grid_constant__ CopyShape shape) {
  uint32_t rest = blockIdx.x * threads + threadIdx.x;
  if (rest >= shape.count) return;
  for (int axis = shape.axes - 1; axis >= 0; --axis) {
    const uint32_t outer = axis == 0 ? 0 : rest / shape.extents[axis];
    const uint32_t position = rest - outer * shape.extents[axis];
    from += position * shape.from[axis];
    to += position * shape.to[axis];
    rest = outer;
  }
  *to = *from;
}

template <class T>
__global__ void nan_kernel(const T* from, const __grid_constant__ CopyShape shape, Index* least, Index mark) {
  uint32_t rest = blockIdx.x * threads + threadIdx.x;
  if (rest >= shape.count) return;
  for (int axis = shape.axes - 1; axis >= 0; rest /= shape.extents[axis--])
    from += rest % shape.extents[axis] * shape.from[axis];
  if (is_nan(*from) && mark < *least) atomicMin(reinterpret_cast<long long*>(least), mark);
}

/// A thread block turns one square. Both its reads and its writes then cover whole cache lines.
__host__ __device__ constexpr unsigned turned_edge_of(size_t word_bytes) { return word_bytes > 8 ? 32 : 64; }
/// With a shorter axis, most of a square would be empty.
constexpr Index least_turned_length = 12;

/// The last axis of `shape` is contiguous in `to`, and the one before it in `from`.
template <class Word>
__global__ void __launch_bounds__(threads)
    turn_kernel(const Word* __restrict__ from, Word* __restrict__ to, const __grid_constant__ CopyShape shape) {
  constexpr unsigned turned_edge = turned_edge_of(sizeof(Word));
  __shared__ Word square[turned_edge][turned_edge + (sizeof(Word) < 4 ? 4 / sizeof(Word) : 1)];
  const int last = shape.axes - 1;
  uint32_t rest = blockIdx.x;
  uint32_t left[2]{};
  for (int axis = last; axis >= 0; --axis) {
    const uint32_t edge = axis >= last - 1 ? turned_edge : 1;
    const uint32_t count = (shape.extents[axis] + edge - 1) / edge;
    const uint32_t position = rest % count * edge;
    rest /= count;
    from += position * shape.from[axis];
    to += position * shape.to[axis];
    if (axis == last) left[0] = shape.extents[axis] - position;
    if (axis == last - 1) left[1] = shape.extents[axis] - position;
  }
  constexpr unsigned lines_at_once = threads / turned_edge;
  const unsigned along = threadIdx.x % turned_edge;
  const unsigned first_line = threadIdx.x / turned_edge;
  const Index from_line = shape.from[last];
  const Index to_line = shape.to[last - 1];
  from += along * shape.from[last - 1];
  Word words[turned_edge / lines_at_once]{};
#pragma unroll
  for (unsigned i = 0; i < turned_edge / lines_at_once; ++i) {
    const unsigned line = first_line + i * lines_at_once;
    if (line < left[0] && along < left[1]) words[i] = from[line * from_line];
  }
#pragma unroll
  for (unsigned i = 0; i < turned_edge / lines_at_once; ++i) square[first_line + i * lines_at_once][along] = words[i];
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < turned_edge / lines_at_once; ++i) {
    const unsigned line = first_line + i * lines_at_once;
    if (line < left[1] && along < left[0]) to[line * to_line + along] = square[along][line];
  }
}

/// If a copy transposes, this moves the axis that is contiguous in its source before the last one.
bool arrange_for_turning(CopyShape& shape) {
  const int last = shape.axes - 1;
  if (shape.to[last] != 1 || std::abs(shape.from[last]) <= 1 || shape.extents[last] < least_turned_length) return false;
  for (int axis = 0; axis < last; ++axis) {
    if (std::abs(shape.from[axis]) != 1 || shape.extents[axis] < least_turned_length) continue;
    std::swap(shape.extents[axis], shape.extents[last - 1]);
    std::swap(shape.from[axis], shape.from[last - 1]);
    std::swap(shape.to[axis], shape.to[last - 1]);
    return true;
  }
  return false;
}

unsigned squares_in(const CopyShape& shape, Index turned_edge) {
  Index count = 1;
  for (int axis = 0; axis < shape.axes; ++axis)
    count *= ceil_div(shape.extents[axis], axis >= shape.axes - 2 ? turned_edge : 1);
  return static_cast<unsigned>(count);
}

/// How many elements of a row can move as one word.
Index elements_per_word(const RowWalk& walk, Index element_bytes) {
  if (walk.step(0) != 1 || walk.step(1) != 1) return 1;
  auto bits = static_cast<uintptr_t>(16 | walk.row_length() * element_bytes);
  for (size_t i = 0; i < 2; ++i) {
    bits |= reinterpret_cast<uintptr_t>(walk.operands()[i].data);
    for (int axis = 0; axis < walk.axes() - 1; ++axis) bits |= walk.operands()[i].strides[axis] * element_bytes;
  }
  return static_cast<Index>(bits & -bits) / element_bytes;
}

__global__ void fill_kernel(Index* words, Index count, Index value) {
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  if (i < count) words[i] = value;
}

/// The ghost cells as disjoint boxes, whose corners count from the view's.
struct Ghosts {
  struct Slab {
    uint32_t end;  // of its cells among all
    uint32_t lo[max_axes];
    uint32_t extents[max_axes];
  };
  struct Axis {
    Index origin, stride, length, known_lo, known_hi;
    Mode modes[2];
    Index constants[2];
  };
  int axis_count;
  uint32_t count;
  Axis axes[max_axes];
  Slab slabs[2 * max_axes];
};

template <class Word>
__global__ void ghost_kernel(Word* data, const __grid_constant__ Ghosts ghosts) {
  uint32_t rest = blockIdx.x * threads + threadIdx.x;
  if (rest >= ghosts.count) return;
  const Ghosts::Slab* slab = ghosts.slabs;
  while (rest >= slab->end) ++slab;
  if (slab != ghosts.slabs) rest -= slab[-1].end;
  Index to = 0;
  Index from = 0;
  const Index* constant = nullptr;
  for (int i = ghosts.axis_count - 1; i >= 0; --i) {
    const Ghosts::Axis& axis = ghosts.axes[i];
    const Index position = slab->lo[i] + rest % slab->extents[i];
    rest /= slab->extents[i];
    Index source = axis.origin + position;
    if (source < axis.known_lo || source >= axis.known_hi) {
      const int end = source < 0 ? 0 : 1;
      source = extended_index(source, axis.length, axis.modes[end]);
      if (source < 0 && constant == nullptr) constant = &axis.constants[end];
    }
    to += position * axis.stride;
    from += (source - axis.origin) * axis.stride;
  }
  data[to] = constant != nullptr ? static_cast<Word>(*constant) : data[from];
}

}  // namespace

void copy_box(const View& from, const View& to, cudaStream_t stream) {
  if (to.box.empty()) return;
  std::vector<Operand> operands{{reinterpret_cast<char*>(from.data), {}}, {reinterpret_cast<char*>(to.data), {}}};
  std::copy(from.strides.begin(), from.strides.end(), operands[0].strides);
  std::copy(to.strides.begin(), to.strides.end(), operands[1].strides);
  CopyShape shape{};
  const RowWalk walk(to.box.shape().data(), to.box.axes(), std::move(operands));
  const Index packed = elements_per_word(walk, bytes_of(to.dtype));
  shape.axes = walk.axes();
  shape.count = static_cast<uint32_t>(to.box.volume() / packed);
  for (int axis = 0; axis < shape.axes; ++axis) {
    const bool last = axis == shape.axes - 1;
    shape.extents[axis] = static_cast<uint32_t>(walk.extent(axis) / (last ? packed : 1));
    shape.from[axis] = walk.operands()[0].strides[axis] / (last ? 1 : packed);
    shape.to[axis] = walk.operands()[1].strides[axis] / (last ? 1 : packed);
  }
  const bool turns = arrange_for_turning(shape);
  with_word_of(packed * bytes_of(to.dtype), [&](auto word) {
    using Word = decltype(word);
    if (turns) {
      return turn_kernel<<<squares_in(shape, turned_edge_of(sizeof(Word))), threads, 0, stream>>>(
          reinterpret_cast<const Word*>(from.data), reinterpret_cast<Word*>(to.data), shape);
    }
    copy_kernel<<<blocks_for(shape.count), threads, 0, stream>>>(reinterpret_cast<const Word*>(from.data),
                                                                 reinterpret_cast<Word*>(to.data), shape);
  });
}

void fill_words(Index* words, Index count, Index value, cudaStream_t stream) {
  if (count > 0) fill_kernel<<<blocks_for(count), threads, 0, stream>>>(words, count, value);
}

void mark_nan(const View& view, Index* least, Index mark, cudaStream_t stream) {
  CopyShape shape{view.box.axes(), static_cast<uint32_t>(view.box.volume()), {}, {}, {}};
  for (int axis = 0; axis < shape.axes; ++axis) {
    shape.extents[axis] = static_cast<uint32_t>(view.box.extent(axis));
    shape.from[axis] = view.strides[axis];
  }
  const auto look = [&]<class T>(const T* from) {
    nan_kernel<<<blocks_for(shape.count), threads, 0, stream>>>(from, shape, least, mark);
  };
  view.dtype == SLABFLOW_FLOAT32 ? look(reinterpret_cast<float*>(view.data))
                                 : look(reinterpret_cast<double*>(view.data));
}

void fill_ghosts(const GhostFill& fill, cudaStream_t stream) {
  const Box& box = fill.view.box;
  Ghosts ghosts{box.axes(), 0, {}, {}};
  for (int i = 0; i < box.axes(); ++i) {
    ghosts.axes[i] = {box.lo[i],
                      fill.view.strides[i],
                      fill.shape[i],
                      fill.known.lo[i],
                      fill.known.hi[i],
                      {fill.modes[i][0], fill.modes[i][1]},
                      {fill.constants[i][0], fill.constants[i][1]}};
  }
  Ghosts::Slab* slab = ghosts.slabs;
  for (const Box& outside : difference(box, fill.known)) {
    for (int i = 0; i < box.axes(); ++i) {
      slab->lo[i] = static_cast<uint32_t>(outside.lo[i] - box.lo[i]);
      slab->extents[i] = static_cast<uint32_t>(outside.extent(i));
    }
    slab++->end = ghosts.count += static_cast<uint32_t>(outside.volume());
  }
  if (ghosts.count == 0) return;
  with_type(fill.view.dtype, [&](auto zero) {
    ghost_kernel<<<blocks_for(ghosts.count), threads, 0, stream>>>(
        reinterpret_cast<BitsOf<decltype(zero)>*>(fill.view.data), ghosts);
  });
}

}  // namespace slabflow::gpu
