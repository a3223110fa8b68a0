#include "io/npy/npy.hpp"

#include <fcntl.h>

#include "core/base/error.hpp"
#include "io/framed_sink.hpp"
#include "io/npy/header.hpp"
#include "io/read/chunked_source.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::npy {
namespace {

Coords reversed(const Coords& coords) {
  Coords result;
  for (int axis = coords.size(); axis-- > 0;) result.push_back(coords[axis]);
  return result;
}

/// An array in Fortran order, read in tiles that have long runs both in the file and in C order.
class Transposed : public ChunkedSource {
 public:
  Transposed(const Opening& opening, std::shared_ptr<Source> stored)
      : ChunkedSource(opening, info_for(stored->info())), stored_(std::move(stored)) {}

 private:
  static SourceInfo info_for(SourceInfo info) {
    constexpr Index tile_elements = 1 << 17;
    constexpr Index longest_row = 128;
    const Index row = std::min(info.shape[0], longest_row);
    Coords stored = info.shape;
    stored[0] = 1;
    info.chunk = contiguous_cell(stored, info.chunk, tile_elements / row);
    for (int axis = 0; axis < stored.size(); ++axis) info.chunk[axis] = std::min({info.chunk[axis], stored[axis]});
    info.chunk[0] = std::min(info.shape[0], tile_elements / info.chunk.product());
    info.shape = reversed(info.shape);
    info.chunk = reversed(info.chunk);
    info.decoder_bytes = info.chunk.product() * bytes_of(info.dtype);
    return info;
  }

  void decode(const View& to, DecodeBuffers& buffers) const override {
    const Box box{reversed(to.box.lo), reversed(to.box.hi)};
    stored_->read(Region::of(box), buffers[0].resize(to.bytes()));
    copy_on_host({buffers[0].data(), to.dtype, to.box, reversed(dense_strides(box.shape()))}, to);
  }

  std::shared_ptr<Source> stored_;
};

}  // namespace

std::shared_ptr<Source> open(const Opening& opening) {
  if (!opening.dataset.empty())
    refuse({opening.file},
           "the file holds one array with no name, so there is no '{}' in it; give only the file's name",
           opening.dataset);
  const File file(opening.file, O_RDONLY);
  const Header header = at_location({opening.file}, [&] { return parse_header(file.head(longest_header)); });
  const bool transposed = header.fortran_order && header.shape.size() > 1 && header.shape.product() > 0;
  SourceInfo info;
  info.shape = transposed ? reversed(header.shape) : header.shape;
  info.files = {opening.file};
  auto stored = std::make_shared<PlainSource>(std::move(info), opening.file, header.type, std::vector{header.bytes});
  if (!transposed) return stored;
  return std::make_shared<Transposed>(opening, std::move(stored));
}

std::vector<Listing> list(const Opening& opening) { return {Listing::of(open(opening)->info())}; }

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<FramedSink>(
      output, context, [](const SavedArray& array) { return Frame{header_for(array.dtype, array.shape)}; });
}

}  // namespace slabflow::npy
