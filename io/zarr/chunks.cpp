#include "io/zarr/chunks.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "io/read/chunked_source.hpp"

namespace slabflow::zarr {
namespace {

using ShardIndex = std::vector<uint64_t>;

class StoredChunks : public ChunkedSource {
 public:
  StoredChunks(const Opening& opening, SourceInfo info, std::filesystem::path folder, ArrayLayout layout)
      : ChunkedSource(opening, std::move(info)),
        folder_(std::move(folder)),
        layout_(std::move(layout)),
        strides_(layout_.chunk) {
    for (Index axis = strides_.size(), stride = 1; axis-- > 0;) {
      const auto own = static_cast<int>(layout_.order[static_cast<int>(axis)]);
      strides_[own] = std::exchange(stride, stride * layout_.chunk[own]);
    }
  }

 private:
  /// A chunk stays in the order in which it is stored.
  void copy_out(const View& chunk, const Region& region, const View& to) const override {
    copy_on_host(region.within({chunk.data, chunk.dtype, chunk.box, strides_}), to);
  }

  void decode(const View& to, DecodeBuffers& buffers) const override {
    const Coords& outer = layout_.sharding ? layout_.sharding->shape : layout_.chunk;
    Coords position;
    Index in_shard = 0;
    for (int axis = 0; axis < outer.size(); ++axis) {
      position.push_back(to.box.lo[axis] / outer[axis]);
      in_shard = in_shard * (outer[axis] / layout_.chunk[axis]) + to.box.lo[axis] % outer[axis] / layout_.chunk[axis];
    }
    const std::filesystem::path path = folder_ / layout_.keys.key_of(position);
    const Index count = layout_.chunk.product();
    if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) return fill(to);
    const File file(path, O_RDONLY);
    try {
      const auto size = static_cast<uint64_t>(file.size());
      uint64_t offset = 0;
      uint64_t bytes = size;
      if (layout_.sharding) {
        const std::shared_ptr<const ShardIndex> index = index_of(file, buffers);
        std::tie(offset, bytes) = std::pair((*index)[2 * in_shard], (*index)[2 * in_shard + 1]);
        if (offset == absent_chunk && bytes == absent_chunk) return fill(to);
      }
      if (offset > size || bytes > size - offset) fail("it ends before its chunk {} does", in_shard);
      if (bytes > 2 * static_cast<uint64_t>(info().chunk_bytes) + (1 << 20)) fail("it is far larger than a chunk");
      file.read(buffers[0].resize(static_cast<Index>(bytes)), static_cast<Index>(bytes), static_cast<Index>(offset));
      decode_chunk(layout_.codecs, 0, buffers, {to.data, static_cast<size_t>(count * layout_.type.bytes())});
    } catch (const std::runtime_error& error) {
      fail("{} is damaged or cut short: {}", path.string(), error.what());
    }
    layout_.type.to_native(to.data, count);
  }

  void fill(const View& to) const {
    const Box all = Box::whole({layout_.chunk.product()});
    copy_on_host({layout_.fill.view().data, to.dtype, all, {0}}, View::dense(to.data, to.dtype, all));
  }

  /// The last few are kept, since each is needed for all chunks of its shard.
  std::shared_ptr<const ShardIndex> index_of(const File& shard, DecodeBuffers& buffers) const {
    constexpr Index most_kept_bytes = 4 << 20;
    std::unique_lock lock(mutex_);
    if (const auto known = indices_.find(shard.label()); known != indices_.end()) return known->second;
    lock.unlock();
    const Sharding& sharding = *layout_.sharding;
    const auto index = std::make_shared<ShardIndex>(2 * sharding.shape.product() / layout_.chunk.product());
    const std::span<std::byte> words = std::as_writable_bytes(std::span(*index));
    const Index bytes = std::ssize(words) + 4 * std::ssize(sharding.index_codecs);
    if (bytes > shard.size()) fail("it is shorter than its index");
    shard.read(buffers[0].resize(bytes), bytes, sharding.has_index_at_end ? shard.size() - bytes : 0);
    decode_chunk(sharding.index_codecs, 0, buffers, words);
    StoredType{SLABFLOW_UINT64, sharding.is_index_swapped}.to_native(words.data(), std::ssize(*index));
    lock.lock();
    if (std::ssize(indices_) >= std::max<Index>(most_kept_bytes / (bytes + 256), 4)) indices_.clear();
    return indices_[shard.label()] = index;
  }

  std::filesystem::path folder_;
  ArrayLayout layout_;
  Coords strides_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const ShardIndex>> indices_;
};

}  // namespace

std::shared_ptr<Source> open_chunks(const Opening& opening, SourceInfo info, const std::filesystem::path& folder,
                                    ArrayLayout layout) {
  info.chunk = layout.chunk;
  info.decoder_bytes = (layout.codecs.size() > 1 ? 2 : 1) * layout.chunk.product() * bytes_of(info.dtype);
  info.decoding_cost = decoding_cost_of(layout.codecs);
  return std::make_shared<StoredChunks>(opening, std::move(info), folder, std::move(layout));
}

}  // namespace slabflow::zarr
