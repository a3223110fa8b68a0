// The elements come first, in one piece, and then a directory for each page. libtiff could only write them itself.
#include <tiff.h>

#include <bit>

#include "core/base/error.hpp"
#include "io/framed_sink.hpp"
#include "io/tiff/pages.hpp"
#include "io/tiff/tiff.hpp"

namespace slabflow::tif {
namespace {

constexpr Index head_bytes = 256;
/// Their directories are made in memory.
constexpr Index most_pages = 1 << 22;
constexpr Index longest_directory = 512;

/// The last two axes make a page. Three bytes or words along the last of three are colours.
PageForm form_of(const SavedArray& array) {
  Coords shape{1, 1};
  if (array.shape.size() >= 2) shape = array.shape;
  if (array.shape.size() == 1) shape[1] = array.shape[0];
  const bool colour = has_colours(array);
  const int last = shape.size() - (colour ? 2 : 1);
  const bool is_signed = array.dtype >= SLABFLOW_INT8 && array.dtype <= SLABFLOW_INT64;
  return {shape[last - 1],
          shape[last],
          colour ? 3 : 1,
          false,
          static_cast<int>(8 * bytes_of(array.dtype)),
          is_real(array.dtype) ? SAMPLEFORMAT_IEEEFP : (is_signed ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT)};
}

template <class T>
std::string bytes_in(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// Lays out directories from an offset on, in the machine's byte order.
class Directories {
 public:
  Directories(Index start, bool big) : start_(start), big_(big) {}

  std::string offset(Index value) const { return big_ ? bytes_in<uint64_t>(value) : bytes_in<uint32_t>(value); }

  /// Tags come in rising order.
  void add(uint16_t tag, uint16_t type, Index count, std::string value) {
    entries_.push_back({tag, type, count, std::move(value)});
  }
  void add_long(uint16_t tag, Index value) { add(tag, TIFF_LONG, 1, bytes_in<uint32_t>(value)); }
  void add_offset(uint16_t tag, Index value) { add(tag, big_ ? TIFF_LONG8 : TIFF_LONG, 1, offset(value)); }
  void add_shorts(uint16_t tag, Index value, Index count = 1) {
    std::string values;
    for (Index i = 0; i < count; ++i) values += bytes_in<uint16_t>(value);
    add(tag, TIFF_SHORT, count, values);
  }

  void end_page(bool is_last) {
    const Index word = std::ssize(offset(0));
    bytes_ += big_ ? offset(std::ssize(entries_)) : bytes_in<uint16_t>(entries_.size());
    const Index after = start_ + std::ssize(bytes_) + std::ssize(entries_) * (4 + 2 * word) + word;
    std::string long_values;
    for (Entry& entry : entries_) {
      entry.value.resize(round_up(std::ssize(entry.value), word));
      const bool fits = std::ssize(entry.value) == word;
      bytes_ += bytes_in(entry.tag) + bytes_in(entry.type) + offset(entry.count) +
                (fits ? entry.value : offset(after + std::ssize(long_values)));
      if (!fits) long_values += entry.value;
    }
    bytes_ += offset(is_last ? 0 : after + std::ssize(long_values)) + long_values;
    entries_.clear();
  }

  const std::string& bytes() const { return bytes_; }

 private:
  struct Entry {
    uint16_t tag;
    uint16_t type;
    Index count;
    std::string value;
  };

  Index start_;
  bool big_;
  std::vector<Entry> entries_;
  std::string bytes_;
};

void check_shape(const SavedArray& array) {
  const PageForm form = form_of(array);
  if (array.shape.product() == 0)
    refuse({}, "'{}' is {}, and TIFF has no empty images", array.name, describe(array.shape));
  if (std::max(form.height, form.width) > highest<uint32_t> ||
      array.shape.product() / form.shape().product() > most_pages)
    refuse({}, "'{}' is {}, which is too much for the pages of a TIFF file; use .h5 or .npy", array.name,
           describe(array.shape));
}

Frame frame_of(const SavedArray& array) {
  check_shape(array);
  const PageForm form = form_of(array);
  const Index page_bytes = form.shape().product() * bytes_of(array.dtype);
  const Index pages = array.shape.product() / form.shape().product();
  const Index end = head_bytes + pages * page_bytes;
  const Index start = round_up(end, 8);
  const bool big = start + pages * longest_directory > highest<uint32_t>;
  // tifffile and slabflow take the shape from this.
  const std::string description = fmt::format("{{\"shape\": [{}]}}", fmt::join(array.shape, ", ")) + '\0';

  Directories directories(start, big);
  for (Index page = 0; page < pages; ++page) {
    directories.add_long(TIFFTAG_IMAGEWIDTH, form.width);
    directories.add_long(TIFFTAG_IMAGELENGTH, form.height);
    directories.add_shorts(TIFFTAG_BITSPERSAMPLE, form.bits, form.samples);
    directories.add_shorts(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    directories.add_shorts(TIFFTAG_PHOTOMETRIC, form.samples == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    if (page == 0) directories.add(TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, std::ssize(description), description);
    directories.add_offset(TIFFTAG_STRIPOFFSETS, head_bytes + page * page_bytes);
    directories.add_shorts(TIFFTAG_SAMPLESPERPIXEL, form.samples);
    directories.add_long(TIFFTAG_ROWSPERSTRIP, form.height);
    directories.add_offset(TIFFTAG_STRIPBYTECOUNTS, page_bytes);
    directories.add_shorts(TIFFTAG_SAMPLEFORMAT, form.format, form.samples);
    directories.end_page(page + 1 == pages);
  }

  std::string head = std::endian::native == std::endian::little ? "II" : "MM";
  head += big ? bytes_in<uint16_t>(TIFF_VERSION_BIG) + bytes_in<uint16_t>(8) + bytes_in<uint16_t>(0)
              : bytes_in<uint16_t>(TIFF_VERSION_CLASSIC);
  head += directories.offset(start);
  head.resize(head_bytes);
  return {head, std::string(start - end, '\0') + directories.bytes()};
}

}  // namespace

void lay_out(OutputSpec& output) {
  const SavedArray& array = output.arrays[0];
  check_shape(array);
  if (bytes_of(array.dtype) < 8) return;
  output.warnings.push_back(
      fmt::format("'{}' is {}, and ImageJ does not open such a TIFF; for ImageJ, give the step dtype: float32",
                  array.name, name_of(array.dtype)));
}

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<FramedSink>(output, context, frame_of);
}

}  // namespace slabflow::tif
