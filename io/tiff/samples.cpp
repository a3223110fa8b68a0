#include "io/tiff/samples.hpp"

#include <tiff.h>

#include <algorithm>
#include <bit>

namespace slabflow::tif {
namespace {

/// The samples of a strip or a tile. A predictor relates each to the one `stride` before it in its row.
struct SampleRows {
  Index count;
  Index length;
  Index stride;
};

/// Samples of these sizes are not whole integers of the machine. Each row begins on a byte.
void unpack(const std::byte* from, const Page& page, const SampleRows& rows, const View& to) {
  const int width = page.form.bits;
  const Index row_bytes = ceil_div(rows.length * width, 8);
  const Index mask = (Index{1} << width) - 1;
  const Index sign = page.form.format == SAMPLEFORMAT_INT ? Index{1} << (width - 1) : 0;
  // libtiff has put 24-bit samples in the machine's order. All others begin with their highest bit.
  const bool low_first = width == 24 && std::endian::native == std::endian::little;
  with_type(to.dtype, [&](auto zero) {
    auto* element = reinterpret_cast<decltype(zero)*>(to.data);
    for (Index row = 0; row < rows.count; ++row) {
      const std::byte* next = from + row * row_bytes;
      uint64_t bits = 0;
      for (Index i = 0, held = 0; i < rows.length; ++i) {
        for (; held < width; held += 8) bits = bits << 8 | std::to_integer<uint64_t>(*next++);
        held -= width;
        Index value = static_cast<Index>(bits >> held) & mask;
        if (low_first) value = __builtin_bswap32(value) >> 8;
        if (page.predictor == PREDICTOR_HORIZONTAL && i >= rows.stride)
          value = (value + convert<Index>(element[-rows.stride])) & mask;
        *element++ = convert<decltype(zero)>((value ^ sign) - sign);
      }
    }
  });
}

template <class Word>
void sum_differences(std::byte* data, const SampleRows& rows) {
  for (Index row = 0; row < rows.count; ++row) {
    Word* words = reinterpret_cast<Word*>(data) + row * rows.length;
    for (Index i = rows.stride; i < rows.length; ++i) words[i] += words[i - rows.stride];
  }
}

/// The floating-point predictor stores differences of bytes, in a row that has the highest bytes of all samples first.
void undo_real_predictor(std::byte* data, const SampleRows& rows, Index size, bool swapped) {
  for (Index i = 0; swapped && i < rows.count * rows.length; ++i) std::reverse(data + i * size, data + (i + 1) * size);
  sum_differences<uint8_t>(data, {rows.count, rows.length * size, rows.stride});
  std::vector<std::byte> planes(rows.length * size);
  for (std::byte* row = data; row < data + rows.count * std::ssize(planes); row += planes.size()) {
    std::copy_n(row, planes.size(), planes.begin());
    for (Index plane = 0; plane < size; ++plane) {
      const Index byte = std::endian::native == std::endian::little ? size - 1 - plane : plane;
      for (Index i = 0; i < rows.length; ++i) row[i * size + byte] = planes[plane * rows.length + i];
    }
  }
}

}  // namespace

void to_elements(const Page& page, bool swapped, std::byte* stored, const View& to) {
  const StoredType type = page.form.type();
  const SampleRows rows{to.box.extent(1), to.box.extent(2) * to.box.extent(3), to.box.extent(3)};
  if (stored != to.data) {
    unpack(stored, page, rows, to);
  } else if (page.predictor == PREDICTOR_HORIZONTAL) {
    with_type(type.half ? SLABFLOW_UINT16 : type.dtype,
              [&](auto zero) { sum_differences<BitsOf<decltype(zero)>>(stored, rows); });
  } else if (page.predictor == PREDICTOR_FLOATINGPOINT) {
    undo_real_predictor(stored, rows, type.bytes(), swapped);
  }
  type.to_native(to.data, to.box.volume());
}

}  // namespace slabflow::tif
