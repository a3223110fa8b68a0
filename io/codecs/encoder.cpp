#include "io/codecs/encoder.hpp"

#include <libdeflate.h>

#include "core/base/error.hpp"
#include "io/codecs/shuffle.hpp"
#include "io/read/buffer.hpp"

#ifdef SLABFLOW_WITH_ZSTD
#include <zstd.h>
#endif

namespace slabflow {
namespace {

void deflate(std::span<const std::byte> from, int level, Buffer& to) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), &libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  to.resize(static_cast<Index>(libdeflate_zlib_compress_bound(compressor.get(), from.size())));
  to.resize(
      static_cast<Index>(libdeflate_zlib_compress(compressor.get(), from.data(), from.size(), to.data(), to.size())));
}

void compress(std::span<const std::byte> from, const Compression& compression, Buffer& to) {
#ifdef SLABFLOW_WITH_ZSTD
  if (compression.method == Compression::zstd) {
    to.resize(static_cast<Index>(ZSTD_compressBound(from.size())));
    const size_t size = ZSTD_compress(to.data(), to.size(), from.data(), from.size(), compression.level);
    if (ZSTD_isError(size) != 0) fail("cannot compress a chunk: {}", ZSTD_getErrorName(size));
    to.resize(static_cast<Index>(size));
    return;
  }
#endif
  deflate(from, compression.level, to);
}

}  // namespace

std::vector<std::byte> encode_chunk(const View& part, const Coords& chunk, const Compression& compression) {
  const Index size = chunk.product() * bytes_of(part.dtype);
  std::span<const std::byte> elements(part.data, size);
  std::vector<std::byte> padded;
  if (part.bytes() != size || !part.is_dense()) {
    padded.resize(size);
    copy_on_host(part, {padded.data(), part.dtype, part.box, dense_strides(chunk)});
    elements = padded;
  }
  if (compression.method == Compression::none) return {elements.begin(), elements.end()};

  Buffer packed;
  {
    Buffer planes;
    shuffle(elements, bytes_of(part.dtype), planes.resize(size));
    padded = {};
    compress(planes.bytes(), compression, packed);
  }
  return {packed.bytes().begin(), packed.bytes().end()};
}

}  // namespace slabflow
