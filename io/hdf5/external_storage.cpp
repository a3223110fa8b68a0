#include "io/hdf5/external_storage.hpp"

#include <fcntl.h>
#include <linux/limits.h>

#include "core/base/error.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/read/chunked_source.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr Index bytes_at_once = 256 << 10;

/// A stretch of a raw file, which holds the dataset's bytes up to `end`.
struct RawSegment {
  std::filesystem::path file;
  Index offset = 0;
  Index start = 0;
  Index end = 0;
};

std::vector<RawSegment> segments_of(const Dataset& dataset, Index total_bytes) {
  std::vector<RawSegment> segments;
  for (Index start = 0; start < total_bytes; start = segments.back().end) {
    std::array<char, PATH_MAX + 1> name{};
#if H5_VERSION_GE(2, 0, 0)
    HDoff_t offset = 0;
#else
    off_t offset = 0;
#endif
    hsize_t size = 0;
    check(H5Pget_external(dataset.creation, segments.size(), PATH_MAX, name.data(), &offset, &size), dataset.context);
    const std::optional<std::filesystem::path> file = locate_part(name.data(), dataset.holder, "HDF5_EXTFILE_PREFIX");
    if (!file)
      refuse({}, "{}: the dataset keeps its values in the file {}, which is missing", dataset.context, name.data());
    const auto length = static_cast<Index>(std::min<hsize_t>(size, total_bytes - start));
    if (File(*file, O_RDONLY).size() - length < offset)
      refuse({}, "{}: the dataset keeps its values in the file {}, which is cut short", dataset.context,
             file->string());
    segments.push_back({*file, offset, start, start + length});
  }
  return segments;
}

class RawFiles : public ChunkedSource {
 public:
  RawFiles(const Opening& opening, SourceInfo info, const Dataset& dataset, std::vector<RawSegment> segments)
      : ChunkedSource(opening, std::move(info)),
        context_(dataset.context),
        type_(H5Dget_type(dataset.handle), context_),
        element_bytes_(static_cast<Index>(H5Tget_size(type_))),
        stored_(dataset.stored),
        segments_(std::move(segments)) {}

 private:
  void decode(const View& to, DecodeBuffers& buffers) const override {
    const Index count = to.box.volume();
    const Index start = first_flat_index(to.box) * element_bytes_;
    const Index end = start + count * element_bytes_;
    std::byte* raw = stored_ ? to.data : buffers[0].resize(std::max(end - start, to.bytes()));
    for (auto segment = std::ranges::upper_bound(segments_, start, {}, &RawSegment::end);
         segment != segments_.end() && segment->start < end; ++segment) {
      const Index from = std::max(start, segment->start);
      File(segment->file, O_RDONLY)
          .read(raw + (from - start), std::min(end, segment->end) - from, segment->offset + from - segment->start);
    }
    if (!stored_) {
      const auto held = lock();
      check(H5Tconvert(type_, memory_type(type_, to.dtype), count, raw, nullptr, H5P_DEFAULT), context_);
      std::copy_n(raw, to.bytes(), to.data);
    }
    stored_.value_or(StoredType{to.dtype}).to_native(to.data, count);
  }

  std::string context_;
  Handle type_;
  Index element_bytes_;
  std::optional<StoredType> stored_;
  std::vector<RawSegment> segments_;
};

}  // namespace

std::shared_ptr<Source> open_external(const Opening& opening, const Dataset& dataset) {
  SourceInfo info = dataset.info;
  const auto element_bytes = static_cast<Index>(H5Tget_size(Handle(H5Dget_type(dataset.handle), dataset.context)));
  std::vector<RawSegment> segments = segments_of(dataset, info.shape.product() * element_bytes);
  for (const RawSegment& segment : segments) info.files.push_back(segment.file);
  info.chunk = contiguous_chunk(info.shape, bytes_at_once / bytes_of(info.dtype));
  info.decoder_bytes = 2 * bytes_at_once;
  info.differs_from_0_1_0 = true;
  return std::make_shared<RawFiles>(opening, std::move(info), dataset, std::move(segments));
}

}  // namespace slabflow::hdf5
