#include "io/codecs/shuffle.hpp"

#include <algorithm>

#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

/// `Size` is a constant for the usual types, which lets the loop use vectors.
template <bool ToPlanes, class Size>
void transpose(const std::byte* __restrict from, Index count, Index plane_bytes, Size size, std::byte* __restrict to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    for (Index plane = 0; plane < size; ++plane) {
      if constexpr (ToPlanes) {
        to[plane * plane_bytes + i] = from[i * size + plane];
      } else {
        to[i * size + plane] = from[plane * plane_bytes + i];
      }
    }
  }
}

template <bool ToPlanes>
void transpose_row(const std::byte* from, Index count, Index plane_bytes, Index size, std::byte* to) {
  vectorized([=] {
    if (size == 2) return transpose<ToPlanes>(from, count, plane_bytes, std::integral_constant<Index, 2>{}, to);
    if (size == 4) return transpose<ToPlanes>(from, count, plane_bytes, std::integral_constant<Index, 4>{}, to);
    if (size == 8) return transpose<ToPlanes>(from, count, plane_bytes, std::integral_constant<Index, 8>{}, to);
    transpose<ToPlanes>(from, count, plane_bytes, size, to);
  });
}

template <bool ToPlanes>
void transpose(std::span<const std::byte> from, Index size, std::byte* to) {
  const Index count = size == 1 ? 0 : std::ssize(from) / size;
  transpose_row<ToPlanes>(from.data(), count, count, size, to);
  const Index done = count * size;
  std::ranges::copy(from.subspan(done), to + done);
}

/// Transposes a matrix of 8 by 8 bits, by swapping the corners of ever larger squares.
uint64_t transposed_bits(uint64_t x) {
  const auto swap = [&](int distance, uint64_t mask) {
    const uint64_t difference = (x ^ (x >> distance)) & mask;
    x ^= difference ^ (difference << distance);
  };
  swap(7, 0x00aa00aa00aa00aa);
  swap(14, 0x0000cccc0000cccc);
  swap(28, 0x00000000f0f0f0f0);
  return x;
}

}  // namespace

void shuffle(std::span<const std::byte> from, Index element_bytes, std::byte* to) {
  transpose<true>(from, element_bytes, to);
}

void unshuffle(std::span<const std::byte> from, Index element_bytes, std::byte* to) {
  transpose<false>(from, element_bytes, to);
}

void unshuffle_part(const View& whole, const View& part, const View& to) {
  const Index size = bytes_of(whole.dtype);
  const Index plane_bytes = whole.box.volume();
  const std::byte* first = whole.data + (part.data - whole.data) / size;
  std::vector<Operand> operands(2);
  std::ranges::copy(part.strides, operands[0].strides);
  std::ranges::copy(to.strides, operands[1].strides);
  const RowWalk walk(to.box.shape().data(), to.box.axes(), std::move(operands));
  walk.for_each_row([&](const Index* offsets) {
    const std::byte* source = first + offsets[0];
    std::byte* target = to.data + offsets[1] * size;
    const Index length = walk.row_length();
    const Index from_step = walk.step(0);
    const Index to_step = walk.step(1) * size;
    if (from_step == 1 && to_step == size) return transpose_row<false>(source, length, plane_bytes, size, target);
    for (Index plane = 0; plane < size; ++plane) {
      for (Index i = 0; i < length; ++i) target[i * to_step + plane] = source[plane * plane_bytes + i * from_step];
    }
  });
}

void unshuffle_bits(std::span<const std::byte> from, Index element_bytes, uint64_t* spare, std::byte* to) {
  // Each plane of bytes is stored as 8 rows of bits.
  const size_t plane = from.size() / element_bytes;
  auto* planes = reinterpret_cast<std::byte*>(spare);
  for (size_t at = 0; at < from.size(); at += plane) unshuffle(from.subspan(at, plane), 8, planes + at);
  vectorized([spare, words = from.size() / 8] {
    for (size_t i = 0; i < words; ++i) spare[i] = transposed_bits(spare[i]);
  });
  unshuffle({planes, from.size()}, element_bytes, to);
}

}  // namespace slabflow
