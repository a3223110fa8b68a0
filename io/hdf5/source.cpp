// Chooses how a dataset is read. Each rank opens the file for itself, and goes around the library wherever it can,
// since that serves one thread at a time.
#include "core/base/error.hpp"
#include "io/codecs/shuffle.hpp"
#include "io/hdf5/axes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/conventions.hpp"
#include "io/hdf5/external_storage.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/hdf5/stored_chunks.hpp"
#include "io/hdf5/virtual_dataset.hpp"
#include "io/read/chunked_source.hpp"
#include "io/read/mosaic.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::hdf5 {
namespace {

class ThroughLibrary : public Source {
 public:
  explicit ThroughLibrary(Dataset dataset) : dataset_(std::move(dataset)) {}

  const SourceInfo& info() const override { return dataset_.info; }
  void read(const Region& region, std::byte* to) const override { dataset_.read(region, to, region.count); }

 private:
  Dataset dataset_;
};

/// Whether chunks can stay shuffled until their elements are copied out, which saves a pass over memory.
bool stays_shuffled(const Dataset& dataset, const std::vector<Filter>& filters) {
  const auto size = static_cast<unsigned>(bytes_of(dataset.info.dtype));
  return !filters.empty() && filters[0].codec->id == shuffle_filter && filters[0].settings == std::vector{size} &&
         size > 1 && dataset.stored == StoredType{dataset.info.dtype};
}

class FilteredChunks : public ChunkedSource {
 public:
  /// If `filters` is empty, the HDF5 library decodes the chunks.
  FilteredChunks(const Opening& opening, Dataset dataset, std::vector<Filter> filters)
      : ChunkedSource(opening, dataset.info), dataset_(std::move(dataset)), filters_(std::move(filters)) {}

 private:
  void decode(const View& to, DecodeBuffers& buffers) const override {
    const std::optional<uint32_t> skipped = filters_.empty() ? std::nullopt : stored_.read(to.box.lo, buffers[0]);
    if (skipped) {
      undo_filters(*skipped | (shuffled_ ? 1 : 0), buffers, to);
    } else {
      dataset_.read(Region::of(to.box), to.data, info().chunk);
    }
    if (!shuffled_ || (skipped && (*skipped & 1) == 0)) return;
    // This chunk was never written, or was stored without the shuffle.
    std::copy_n(to.data, info().chunk_bytes, buffers[0].resize(info().chunk_bytes));
    shuffle(buffers[0].bytes(), bytes_of(to.dtype), to.data);
  }

  void undo_filters(uint32_t skipped, DecodeBuffers& buffers, const View& to) const {
    const Index count = info().chunk.product();
    try {
      decode_chunk(filters_, skipped, buffers, {to.data, static_cast<size_t>(count * dataset_.stored->bytes())});
    } catch (const std::runtime_error& error) {
      fail("{}: the chunk at [{}] is damaged: {}", dataset_.context, fmt::join(to.box.lo, ", "), error.what());
    }
    dataset_.stored->to_native(to.data, count);
  }

  void copy_out(const View& chunk, const Region& region, const View& to) const override {
    if (!shuffled_) return ChunkedSource::copy_out(chunk, region, to);
    unshuffle_part(chunk, region.within(chunk), to);
  }

  Dataset dataset_;
  std::vector<Filter> filters_;
  bool shuffled_ = stays_shuffled(dataset_, filters_);
  StoredChunks stored_{dataset_};
};

std::shared_ptr<Source> open_filtered(const Opening& opening, Dataset dataset) {
  Pipeline pipeline(dataset.creation);
  if (!pipeline.missing.empty()) refuse({}, "{}: {}", dataset.context, pipeline.missing);
  unsigned options = 0;
  check(H5Pget_chunk_opts(dataset.creation, &options), dataset.context);
  // A writer may replace a chunk between the calls that give its size and its bytes.
  if (!dataset.stored || options != 0 || dataset.info.may_grow ||
      std::ranges::count(pipeline.filters, nullptr, &Filter::codec) > 0)
    pipeline.filters.clear();

  const Index chunk_bytes = dataset.info.chunk.product() * bytes_of(dataset.info.dtype);
  const size_t undone = pipeline.filters.size() - (stays_shuffled(dataset, pipeline.filters) ? 1 : 0);
  dataset.info.decoder_bytes = undone == 1 ? chunk_bytes : 2 * chunk_bytes;
  if (!pipeline.filters.empty()) dataset.info.decoding_cost = decoding_cost_of(pipeline.filters);
  return std::make_shared<FilteredChunks>(opening, std::move(dataset), std::move(pipeline.filters));
}

std::shared_ptr<Source> open_elements(const Opening& opening, Dataset dataset) {
  const H5D_layout_t layout = H5Pget_layout(dataset.creation);
  if (layout == H5D_CHUNKED && H5Pget_nfilters(dataset.creation) > 0) return open_filtered(opening, std::move(dataset));
  if (layout == H5D_VIRTUAL) {
    if (std::shared_ptr<Source> mosaic = open_virtual(opening, dataset)) return mosaic;
  }
  if (H5Pget_external_count(dataset.creation) > 0) return open_external(opening, dataset);
  if (layout == H5D_CONTIGUOUS && dataset.stored && H5Dget_storage_size(dataset.handle) > 0) {
    return std::make_shared<PlainSource>(dataset.info, dataset.holder, *dataset.stored,
                                         std::vector{static_cast<Index>(H5Dget_offset(dataset.handle))});
  }
  return std::make_shared<ThroughLibrary>(std::move(dataset));
}

}  // namespace

std::shared_ptr<Source> open(const Opening& opening) {
  const auto held = lock();
  const Handle file = open_file(opening.file);
  Dataset dataset(file, opening.file, choose_dataset(file, opening.file, opening.dataset));
  const Conventions conventions(opening.decoding, opening.file + ':' + dataset.info.dataset, dataset.info);
  read_conventions(file, dataset, conventions);
  if (opening.wants_axes) read_axes(file, opening, dataset);
  const Coords shape = read_as_netcdf(dataset, conventions);
  if (shape == dataset.info.shape) return open_elements(opening, std::move(dataset));
  if (!is_addressable(shape)) refuse({}, "{}: its dimensions have more than 2^56 elements", dataset.context);
  HostArray fill = netcdf_fill(dataset);
  return resized(open_elements(opening, std::move(dataset)), shape, opening.cache, std::move(fill));
}

}  // namespace slabflow::hdf5
