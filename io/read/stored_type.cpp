#include "io/read/stored_type.hpp"

#include <algorithm>
#include <cstring>

#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class Word, class Change>
void change_each(std::byte* data, Index count, Change change) {
  vectorized([=] {
    Word* words = reinterpret_cast<Word*>(data);
    for (Index i = 0; i < count; ++i) words[i] = change(words[i]);
  });
}

uint32_t widened(uint32_t half) {
  const uint32_t magnitude = (half & 0x7fffU) << 13;
  // Scaling moves the exponent, and normalises what was subnormal.
  const uint32_t finite = bits_as<uint32_t>(bits_as<float>(magnitude) * 0x1p112F);
  return (half & 0x8000U) << 16 | ((half & 0x7c00U) == 0x7c00U ? magnitude | 0x7f800000U : finite);
}

/// Widens float16 values in place. It works from the end, so that nothing is overwritten before it is read.
void widen_halves(std::byte* data, Index count) {
  std::array<uint16_t, 1024> halves{};
  for (Index end = count; end > 0;) {
    const Index length = std::min(end, std::ssize(halves));
    end -= length;
    std::memcpy(halves.data(), data + 2 * end, 2 * length);
    vectorized([from = halves.data(), to = reinterpret_cast<uint32_t*>(data) + end, length] {
      for (Index i = 0; i < length; ++i) to[i] = widened(from[i]);
    });
  }
}

}  // namespace

void StoredType::to_native(std::byte* data, Index count) const {
  if (is_complex(dtype)) return StoredType{part_type_of(dtype), swapped}.to_native(data, 2 * count);
  if (swapped && bytes() == 2) change_each<uint16_t>(data, count, [](uint16_t x) { return __builtin_bswap16(x); });
  if (swapped && bytes() == 4) change_each<uint32_t>(data, count, [](uint32_t x) { return __builtin_bswap32(x); });
  if (swapped && bytes() == 8) change_each<uint64_t>(data, count, [](uint64_t x) { return __builtin_bswap64(x); });
  if (dtype == SLABFLOW_BOOL) change_each<uint8_t>(data, count, [](uint8_t x) { return x != 0; });
  if (half) widen_halves(data, count);
}

}  // namespace slabflow
