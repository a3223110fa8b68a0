#include "io/codecs/filters.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <climits>

#include <map>

#include "core/base/error.hpp"
#include "io/codecs/shuffle.hpp"

#ifdef SLABFLOW_WITH_BLOSC
#include <blosc.h>
#endif
#ifdef SLABFLOW_WITH_LZ4
#include <lz4.h>
#endif
#ifdef SLABFLOW_WITH_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

namespace slabflow {
namespace {

using Bytes = std::span<const std::byte>;
using Room = std::span<std::byte>;
using Settings = std::span<const unsigned>;
constexpr Index no_room = -1;

void require(bool holds, const char* codec) {
  if (!holds) fail("its {} data are damaged", codec);
}

/// Takes fields from the front of a chunk.
class Framing {
 public:
  Framing(Bytes bytes, const char* codec) : rest_(bytes), codec_(codec) {}

  bool ended() const { return rest_.empty(); }

  Bytes take(size_t count) {
    require(count <= rest_.size(), codec_);
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  uint64_t big_endian(size_t count) {
    uint64_t number = 0;
    for (const std::byte part : take(count)) number = number << 8 | std::to_integer<uint64_t>(part);
    return number;
  }

 private:
  Bytes rest_;
  const char* codec_;
};

template <auto Decompress = libdeflate_zlib_decompress>
Index undo_gzip(Bytes from, Settings /*settings*/, Room to) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  size_t size = 0;
  const libdeflate_result result =
      Decompress(decompressor.get(), from.data(), from.size(), to.data(), to.size(), &size);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return no_room;
  require(result == LIBDEFLATE_SUCCESS, "gzip");
  return static_cast<Index>(size);
}

Index undo_shuffle(Bytes from, Settings settings, Room to) {
  require(!settings.empty() && settings[0] > 0, "shuffle");
  if (from.size() > to.size()) return no_room;
  unshuffle(from, settings[0], to.data());
  return std::ssize(from);
}

Index undo_fletcher32(Bytes from, Settings /*settings*/, Room to) {
  require(from.size() >= 4, "fletcher32");
  const Bytes data = from.first(from.size() - 4);
  if (data.size() > to.size()) return no_room;
  // Two sums of big-endian 16-bit words, in ones' complement.
  constexpr uint64_t modulus = 0xffff;
  uint64_t low = 0;
  uint64_t high = 0;
  for (size_t i = 0; i < data.size(); i += 2) {
    low += std::to_integer<uint64_t>(data[i]) << 8 | (i + 1 < data.size() ? std::to_integer<uint64_t>(data[i + 1]) : 0);
    high += low;
    if (i % (1 << 20) == 0) std::tie(low, high) = std::pair(low % modulus, high % modulus);
  }
  const auto stored = [&](size_t at) {
    return (std::to_integer<uint64_t>(from.last(4)[at]) | std::to_integer<uint64_t>(from.last(4)[at + 1]) << 8) %
           modulus;
  };
  if (stored(0) != low % modulus || stored(2) != high % modulus) fail("its fletcher32 checksum is wrong");
  std::ranges::copy(data, to.begin());
  return std::ssize(data);
}

Index undo_crc32c(Bytes from, Settings /*settings*/, Room to) {
  require(from.size() >= 4, "crc32c");
  const Bytes data = from.first(from.size() - 4);
  if (data.size() > to.size()) return no_room;
  if (!std::ranges::equal(crc32c_of(data), from.last(4))) fail("its crc32c checksum is wrong");
  std::ranges::copy(data, to.begin());
  return std::ssize(data);
}

#ifdef SLABFLOW_WITH_ZSTD
Index undo_zstd(Bytes from, Settings /*settings*/, Room to) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), &ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const size_t size = ZSTD_decompressDCtx(context.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return no_room;
  require(ZSTD_isError(size) == 0, "zstd");
  return static_cast<Index>(size);
}
#endif

#ifdef SLABFLOW_WITH_LZ4
void undo_lz4_block(Bytes from, Room to) {
  require(from.size() <= INT_MAX && to.size() <= INT_MAX &&
              LZ4_decompress_safe(reinterpret_cast<const char*>(from.data()), reinterpret_cast<char*>(to.data()),
                                  static_cast<int>(from.size()), static_cast<int>(to.size())) == std::ssize(to),
          "LZ4");
}

/// numcodecs puts the length before a single block.
Index undo_sized_lz4(Bytes from, Settings /*settings*/, Room to) {
  const uint32_t total = __builtin_bswap32(Framing(from, "LZ4").big_endian(4));
  if (total > to.size()) return no_room;
  undo_lz4_block(from.subspan(4), to.first(total));
  return total;
}

Index undo_lz4(Bytes from, Settings /*settings*/, Room to) {
  Framing framing(from, "LZ4");
  const uint64_t total = framing.big_endian(8);
  const uint64_t block = framing.big_endian(4);
  if (total > to.size()) return no_room;
  require(block > 0, "LZ4");
  for (uint64_t at = 0; at < total; at += block) {
    const Room part = to.subspan(at, std::min(block, total - at));
    const Bytes packed = framing.take(framing.big_endian(4));
    // A block that did not shrink is stored as it is.
    if (packed.size() == part.size()) std::ranges::copy(packed, part.begin());
    if (packed.size() != part.size()) undo_lz4_block(packed, part);
  }
  return static_cast<Index>(total);
}
#endif

void undo_bitshuffle_block(unsigned method, [[maybe_unused]] Bytes packed, [[maybe_unused]] Room to) {
#ifdef SLABFLOW_WITH_LZ4
  if (method == 2) return undo_lz4_block(packed, to);
#endif
#ifdef SLABFLOW_WITH_ZSTD
  if (method == 3) return require(undo_zstd(packed, {}, to) == std::ssize(to), "zstd");
#endif
  fail("this slabflow was built without the compression method {} of bitshuffle", method);
}

/// The settings are a version in two parts, the size of an element, the elements in a block, and the compression.
Index undo_bitshuffle(Bytes from, Settings settings, Room to) {
  constexpr const char* name = "bitshuffle";
  require(settings.size() >= 3 && settings[2] > 0, name);
  const uint64_t size = settings[2];
  const unsigned method = settings.size() > 4 ? settings[4] : 0;
  Framing framing(from, name);
  const uint64_t total = method == 0 ? from.size() : framing.big_endian(8);
  uint64_t block = method == 0 ? (settings.size() > 3 ? settings[3] : 0) : framing.big_endian(4) / size;
  if (block == 0) block = std::max<uint64_t>(8192 / size / 8 * 8, 128);
  require(block % 8 == 0, name);
  if (total > to.size()) return no_room;

  const uint64_t in_blocks = total / (8 * size) * (8 * size);
  const uint64_t block_bytes = std::min(block * size, in_blocks);
  std::vector<uint64_t> spare(2 * block_bytes / 8);
  for (uint64_t at = 0; at < in_blocks; at += block_bytes) {
    const Room bits = std::as_writable_bytes(std::span(spare)).last(std::min(block_bytes, in_blocks - at));
    if (method != 0) undo_bitshuffle_block(method, framing.take(framing.big_endian(4)), bits);
    unshuffle_bits(method != 0 ? bits : framing.take(bits.size()), static_cast<Index>(size), spare.data(), &to[at]);
  }
  std::ranges::copy(framing.take(total - in_blocks), to.data() + in_blocks);
  return static_cast<Index>(total);
}

#ifdef SLABFLOW_WITH_BLOSC
Index undo_blosc(Bytes from, Settings /*settings*/, Room to) {
  size_t size = 0;
  require(blosc_cbuffer_validate(from.data(), from.size(), &size) == 0, "Blosc");
  if (size > to.size()) return no_room;
  require(blosc_decompress_ctx(from.data(), to.data(), size, 1) == static_cast<Index>(size), "Blosc");
  return static_cast<Index>(size);
}
#endif

/// conda-forge has no liblzf. A control byte announces either literal bytes, or a repeat of earlier output.
Index undo_lzf(Bytes from, Settings /*settings*/, Room to) {
  Framing framing(from, "LZF");
  size_t done = 0;
  while (!framing.ended()) {
    const size_t control = framing.big_endian(1);
    const size_t kind = control >> 5;
    const size_t length = kind == 0 ? control + 1 : kind + 2 + (kind == 7 ? framing.big_endian(1) : 0);
    if (length > to.size() - done) return no_room;
    if (kind == 0) {
      std::ranges::copy(framing.take(length), &to[done]);
    } else {
      const size_t distance = ((control & 31) << 8) + framing.big_endian(1) + 1;
      require(distance <= done, "LZF");
      for (size_t i = done; i < done + length; ++i) to[i] = to[i - distance];
    }
    done += length;
  }
  return static_cast<Index>(done);
}

}  // namespace

std::span<const Codec> codecs() {
  static const std::vector<Codec> all{
      {gzip_filter, "gzip", undo_gzip<>},
      {shuffle_filter, "shuffle", undo_shuffle},
      {fletcher32_filter, "fletcher32", undo_fletcher32},
      {bitshuffle_filter, "bitshuffle", undo_bitshuffle},
#ifdef SLABFLOW_WITH_ZSTD
      {zstd_filter, "zstd", undo_zstd},
#endif
#ifdef SLABFLOW_WITH_LZ4
      {lz4_filter, "lz4", undo_lz4},
#endif
#ifdef SLABFLOW_WITH_BLOSC
      {blosc_filter, "blosc", undo_blosc},
#endif
      {lzf_filter, "lzf", undo_lzf},
  };
  return all;
}

std::span<const Codec> zarr_codecs() {
  static const std::vector<Codec> all{
      {0, "gzip", undo_gzip<libdeflate_gzip_decompress>},
      {0, "zlib", undo_gzip<>},
      {0, "shuffle", undo_shuffle},
      {0, "crc32c", undo_crc32c},
#ifdef SLABFLOW_WITH_ZSTD
      {0, "zstd", undo_zstd},
#endif
#ifdef SLABFLOW_WITH_LZ4
      {0, "lz4", undo_sized_lz4},
#endif
#ifdef SLABFLOW_WITH_BLOSC
      {0, "blosc", undo_blosc},
#endif
  };
  return all;
}

/// The checksum is computed here, since none of the libraries that every build has offers it.
std::array<std::byte, 4> crc32c_of(std::span<const std::byte> bytes) {
  static constexpr auto table = [] {
    constexpr uint32_t castagnoli = 0x82f63b78;
    std::array<uint32_t, 256> remainders{};
    for (uint32_t byte = 0; byte < remainders.size(); ++byte) {
      uint32_t& rest = remainders.at(byte) = byte;
      for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest & 1) * castagnoli;
    }
    return remainders;
  }();
  uint32_t rest = ~0U;
  for (const std::byte byte : bytes) rest = rest >> 8 ^ table[(rest ^ std::to_integer<uint32_t>(byte)) & 0xff];
  std::array<std::byte, 4> sum{};
  for (size_t i = 0; i < sum.size(); ++i) sum.at(i) = static_cast<std::byte>(~rest >> 8 * i);
  return sum;
}

const Codec* codec_for(int id) {
  const auto found = std::ranges::find(codecs(), id, &Codec::id);
  return found == codecs().end() ? nullptr : &*found;
}

double decoding_cost_of(std::span<const Filter> filters) {
  const std::map<std::string_view, double> costs{{"gzip", 1}, {"zlib", 1}, {"zstd", 0.7}, {"shuffle", 0}};
  double cost = 0.15;
  for (const Filter& filter : filters)
    cost = std::max(cost, costs.contains(filter.codec->name) ? costs.at(filter.codec->name) : 0.4);
  return cost;
}

void decode_chunk(std::span<const Filter> filters, uint32_t skipped, DecodeBuffers& buffers, std::span<std::byte> to) {
  std::vector<const Filter*> applied;
  for (size_t i = 0; i < filters.size(); ++i) {
    if ((skipped >> i & 1) == 0) applied.push_back(&filters[i]);
  }
  // Between filters the bytes may be more than the chunk's: a checksum is added, or compression has failed.
  const Index between = std::ssize(to) + std::ssize(to) / 8 + 1024;
  Buffer* from = buffers.data();
  Buffer* spare = from + 1;
  Index size = from->size();
  if (applied.empty() && size == std::ssize(to)) std::ranges::copy(from->bytes(), to.begin());
  for (size_t i = applied.size(); i-- > 0 && size != no_room; std::swap(from, spare)) {
    const Room room = i == 0 ? to : Room(spare->resize(between), between);
    size = applied[i]->codec->undo(from->bytes().first(size), applied[i]->settings, room);
  }
  if (size != std::ssize(to)) fail("it does not hold the {} bytes that it should", to.size());
}

}  // namespace slabflow
