#include "io/hdf5/chunk_encoder.hpp"

#include <libdeflate.h>

#include <memory>

#include "slabflow/private/simd.hpp"

namespace slabflow::hdf5 {
namespace {

/// All first bytes of the elements, then all second bytes, and so on.
std::vector<std::byte> shuffled(const std::vector<std::byte>& elements, DType dtype) {
  std::vector<std::byte> planes(elements.size());
  with_type(dtype, [&](auto zero) {
    vectorized([from = elements.data(), to = planes.data(), count = elements.size() / sizeof(zero)] {
      for (size_t plane = 0; plane < sizeof(zero); ++plane) {
        for (size_t i = 0; i < count; ++i) to[plane * count + i] = from[i * sizeof(zero) + plane];
      }
    });
  });
  return planes;
}

}  // namespace

std::vector<std::byte> encode_chunk(const View& part, const Coords& chunk, int gzip_level) {
  std::vector<std::byte> bytes(chunk.product() * bytes_of(part.dtype));
  copy_on_host(part, {bytes.data(), part.dtype, part.box, dense_strides(chunk)});
  if (gzip_level == 0) return bytes;
  const std::vector<std::byte> planes = shuffled(bytes, part.dtype);
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(gzip_level), &libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  bytes = {};
  bytes.resize(libdeflate_zlib_compress_bound(compressor.get(), planes.size()));
  bytes.resize(libdeflate_zlib_compress(compressor.get(), planes.data(), planes.size(), bytes.data(), bytes.size()));
  bytes.shrink_to_fit();
  return bytes;
}

}  // namespace slabflow::hdf5
