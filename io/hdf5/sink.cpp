#include "io/hdf5/sink.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/codecs/encoder.hpp"
#include "io/codecs/filters.hpp"
#include "io/dimensions.hpp"
#include "io/hdf5/extras.hpp"
#include "io/hdf5/hdf5.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr Index default_chunk_bytes = 512 << 10;

/// The header of a chunk that is sent to rank 0 has its entry, its length in bytes, and its origin.
constexpr size_t header_words = 2 + max_axes;

}  // namespace

FileSink::FileSink(const OutputSpec& output, const SinkContext& context, Flavour flavour)
    : comm_(context.comm), compression_(compression_of(output)), chunks_(context.budget) {
  comm_.on_first_rank([&] { structure_.emplace(output, context, flavour); });
  elements_.emplace(output, context);
}

void FileSink::on_first_rank(const std::function<void(ResultFile&)>& body) {
  comm_.on_first_rank([&] { structure_->use([&] { body(*structure_); }); });
}

void FileSink::begin(int entry, const SavedArray& array) {
  arrays_[entry] = array;
  Index offset = 0;
  on_first_rank([&](ResultFile& file) { offset = file.create(entry, array); });
  if (array.chunk.empty()) elements_->place(entry, array, offset);
  open_chunked_ += array.chunk.empty() ? 0 : 1;
}

void FileSink::write(int entry, const Box& box, const std::byte* data) {
  const SavedArray& array = arrays_.at(entry);
  if (array.chunk.empty()) return elements_->write(entry, box, data);
  const View view = View::dense(const_cast<std::byte*>(data), array.dtype, box);
  const BoxGrid chunks(box, array.chunk);
  for (Index i = 0; i < chunks.size(); ++i)
    chunks_.push({entry, chunks[i], encode_chunk(view.at(chunks[i]), array.chunk, compression_, Container::hdf5)});
}

void FileSink::read_back(int entry, const View& to, StickyError& error) {
  const SavedArray& array = arrays_.at(entry);
  if (array.chunk.empty()) return elements_->read_back(entry, to, error);
  const std::vector<std::vector<std::byte>> stored = stored_chunks(entry, to.box, error);
  if (stored.empty()) return;
  error.attempt([&] {
    std::vector<Filter> filters;
    if (compression_.method != Compression::none) {
      filters = {{codec_for(shuffle_filter), {static_cast<unsigned>(bytes_of(array.dtype))}},
                 {codec_for(compression_.method == Compression::gzip ? gzip_filter : zstd_filter), {}}};
    }
    const BoxGrid chunks(to.box, array.chunk);
    HostArray chunk(array.dtype, array.chunk);
    DecodeBuffers buffers;
    for (Index i = 0; i < chunks.size(); ++i) {
      std::ranges::copy(stored[i], buffers[0].resize(std::ssize(stored[i])));
      View padded = chunk.view();
      decode_chunk(filters, 0, buffers, {padded.data, static_cast<size_t>(padded.bytes())});
      padded.box = chunks[i];
      copy_on_host(padded, to.at(chunks[i]));
    }
  });
}

std::vector<std::vector<std::byte>> FileSink::stored_chunks(int entry, const Box& box, StickyError& error) {
  const Coords& chunk = arrays_.at(entry).chunk;
  std::vector<Index> origins;
  for (Index i = 0; !box.empty() && i < BoxGrid(box, chunk).size(); ++i)
    std::ranges::copy(BoxGrid(box, chunk)[i].lo, std::back_inserter(origins));
  const std::vector<std::vector<Index>> wanted = comm_.all_gather(origins);
  std::vector<std::vector<std::byte>> own;
  for (int rank = 0; rank < comm_.size(); ++rank) {
    if (comm_.rank() != 0 && comm_.rank() != rank) continue;
    for (size_t at = 0; at < wanted[rank].size(); at += chunk.size()) {
      std::vector<std::byte> bytes;
      const Coords origin(std::span(wanted[rank]).subspan(at, chunk.size()));
      if (comm_.rank() == 0)
        error.attempt([&] { structure_->use([&] { bytes = structure_->read_chunk(entry, origin); }); });
      const auto hand_over = [&](std::span<std::byte> message) {
        if (comm_.rank() == 0 && rank != 0) comm_.transfer(std::array{Message{rank, message}}, {});
        if (comm_.rank() != 0) comm_.transfer({}, std::array{Message{0, message}});
      };
      size_t length = bytes.size();
      hand_over(std::as_writable_bytes(std::span(&length, 1)));
      bytes.resize(length);
      hand_over(bytes);
      if (comm_.rank() == rank) own.push_back(std::move(bytes));
    }
  }
  return own;
}

void FileSink::pump(StickyError& error) {
  elements_->pump(error);
  if (open_chunked_ > 0) pump_chunks(error);
}

void FileSink::end(int entry, uint64_t checksum) {
  open_chunked_ -= arrays_.at(entry).chunk.empty() ? 0 : 1;
  on_first_rank([&](ResultFile& file) { file.seal(entry, checksum); });
}

void FileSink::put(int entry, const SavedArray& array, const HostArray& value, uint64_t checksum) {
  arrays_[entry] = array;
  on_first_rank([&](ResultFile& file) {
    file.create(entry, array);
    file.write_whole(entry, value);
    file.seal(entry, checksum);
  });
}

std::string FileSink::record() {
  std::string snapshot;
  elements_->sync();
  on_first_rank([&](const ResultFile& file) { snapshot = file.snapshot(); });
  elements_->sync();
  return snapshot;
}

void FileSink::close(const OutputSpec& output, const Provenance& provenance) {
  elements_->sync();
  on_first_rank([&](ResultFile& file) { file.close(output, provenance); });
  elements_->sync();
}

void FileSink::pump_chunks(StickyError& error) {
  std::vector<WriteQueue::Item> items = chunks_.take();
  std::vector<Index> headers;
  std::vector<Message> sends;
  for (WriteQueue::Item& item : items) {
    headers.insert(headers.end(), {item.entry, std::ssize(item.bytes)});
    headers.insert(headers.end(), item.box.lo.data(), item.box.lo.data() + max_axes);
    sends.push_back({0, item.bytes});
  }
  const std::vector<std::vector<Index>> all = comm_.all_gather(headers);
  if (comm_.rank() != 0) return comm_.transfer(sends, {});
  const auto write_chunk = [&](int entry, const Coords& origin, std::span<const std::byte> bytes) {
    error.attempt([&] { structure_->use([&] { structure_->write_chunk(entry, origin, bytes); }); });
  };
  for (const WriteQueue::Item& item : items) write_chunk(item.entry, item.box.lo, item.bytes);
  std::vector<std::byte> bytes;
  for (int rank = 1; rank < comm_.size(); ++rank) {
    for (size_t at = 0; at < all[rank].size(); at += header_words) {
      const auto entry = static_cast<int>(all[rank][at]);
      bytes.resize(all[rank][at + 1]);
      comm_.transfer({}, std::array{Message{rank, bytes}});
      write_chunk(entry, Coords(std::span(&all[rank][at + 2], arrays_.at(entry).shape.size())), bytes);
    }
  }
}

void lay_out(OutputSpec& output) {
  const Compression compression = compression_of(output);
  for (SavedArray& array : output.arrays) array.encoding_cost = encoding_cost_of(compression);
  const Coords chunks = lengths_option(output, "chunks");
  for (const CopiedObject& copy : copies_of(output)) output.files_read.emplace_back(copy.from.file);
  check_paths(output);
  check_extras(output);
  require_array_for(output, chunks);
  for (SavedArray& array : output.arrays) {
    const int axes = array.shape.size();
    const bool given = chunks.size() == axes;
    if (axes == 0 || array.shape.product() == 0 || (!given && compression.method == Compression::none)) continue;
    array.chunk =
        given ? chunks : default_chunk(array.bound.value_or(array.shape), default_chunk_bytes / bytes_of(array.dtype));
    for (int axis = 0; axis < axes; ++axis) array.chunk[axis] = std::min(array.chunk[axis], array.shape[axis]);
    check_chunk_size(array.chunk, array.dtype);
  }
}

void lay_out_for_netcdf(OutputSpec& output) {
  flatten_paths(output);
  lay_out(output);
  const auto held = lock();
  std::ranges::move(copied_arrays(output).warnings, std::back_inserter(output.warnings));
}

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  const std::string extension = lower_case(output.path.extension().string());
  return std::make_unique<FileSink>(
      output, context, extension == ".nc" ? Flavour::netcdf : (extension == ".nxs" ? Flavour::nexus : Flavour::plain));
}

}  // namespace slabflow::hdf5
