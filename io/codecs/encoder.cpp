#include "io/codecs/encoder.hpp"

#include <libdeflate.h>

#include "core/base/error.hpp"
#include "io/buffer.hpp"
#include "io/codecs/shuffle.hpp"

#ifdef SLABFLOW_WITH_ISAL
#include <isa-l/igzip_lib.h>
#endif
#ifdef SLABFLOW_WITH_ZSTD
#include <zstd.h>
#endif

namespace slabflow {
namespace {

void deflate(std::span<const std::byte> from, int level, bool as_gzip, Buffer& to) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), &libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  to.resize(static_cast<Index>(libdeflate_gzip_compress_bound(compressor.get(), from.size())));
  to.resize(static_cast<Index>((as_gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
      compressor.get(), from.data(), from.size(), to.data(), to.size())));
}

#ifdef SLABFLOW_WITH_ISAL
/// Several times as fast as libdeflate's quickest, for a few percent more bytes.
void deflate_quickly(std::span<const std::byte> from, int level, bool as_gzip, Buffer& to) {
  thread_local std::vector<uint8_t> tables(ISAL_DEF_LVL2_DEFAULT);
  const auto stream = std::make_unique_for_overwrite<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = level;
  stream->level_buf = tables.data();
  stream->level_buf_size = tables.size();
  stream->gzip_flag = as_gzip ? IGZIP_GZIP : IGZIP_ZLIB;
  stream->end_of_stream = 1;
  stream->next_in = reinterpret_cast<uint8_t*>(const_cast<std::byte*>(from.data()));
  stream->avail_in = from.size();
  stream->next_out = reinterpret_cast<uint8_t*>(to.resize(std::ssize(from) + std::ssize(from) / 64 + 1024));
  stream->avail_out = to.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK) return deflate(from, level, as_gzip, to);
  to.resize(stream->total_out);
}
#endif

void compress(std::span<const std::byte> from, const Compression& compression, bool as_gzip, Buffer& to) {
#ifdef SLABFLOW_WITH_ZSTD
  if (compression.method == Compression::zstd) {
    to.resize(static_cast<Index>(ZSTD_compressBound(from.size())));
    thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), &ZSTD_freeCCtx);
    if (!context) throw std::bad_alloc();
    const size_t size =
        ZSTD_compressCCtx(context.get(), to.data(), to.size(), from.data(), from.size(), compression.level);
    if (ZSTD_isError(size) != 0) fail("cannot compress a chunk: {}", ZSTD_getErrorName(size));
    to.resize(static_cast<Index>(size));
    return;
  }
#endif
#ifdef SLABFLOW_WITH_ISAL
  if (compression.level <= 2) return deflate_quickly(from, compression.level, as_gzip, to);
#endif
  deflate(from, compression.level, as_gzip, to);
}

}  // namespace

std::vector<std::byte> encode_chunk(const View& part, const Coords& chunk, const Compression& compression,
                                    Container container) {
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
  if (container != Container::hdf5) {
    compress(elements, compression, container == Container::zarr, packed);
  } else {
    Buffer planes;
    shuffle(elements, bytes_of(part.dtype), planes.resize(size));
    padded = {};
    compress(planes.bytes(), compression, false, packed);
  }
  return {packed.bytes().begin(), packed.bytes().end()};
}

}  // namespace slabflow
