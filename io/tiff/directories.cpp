#include "io/tiff/directories.hpp"

#include <tiff.h>

#include <bit>
#include <cmath>
#include <numeric>

namespace slabflow::tif {
namespace {

constexpr Index longest_directory = 512;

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
  void add_offsets(uint16_t tag, std::span<const Index> values) {
    std::string all;
    for (const Index value : values) all += offset(value);
    add(tag, big_ ? TIFF_LONG8 : TIFF_LONG, std::ssize(values), all);
  }
  void add_fraction(uint16_t tag, double value) {
    const double below = std::clamp(std::exp2(std::floor(31 - std::log2(value))), 1.0, 0x1p31);
    add(tag, TIFF_RATIONAL, 1, bytes_in(convert<uint32_t>(value * below)) + bytes_in(convert<uint32_t>(below)));
  }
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

}  // namespace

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

Frame frame_of(const PageForm& form, const Strips& strips, const Description& description) {
  const Index in_page = ceil_div(form.height, strips.rows);
  const Index pages = std::ssize(strips.bytes) / in_page;
  std::vector<Index> offsets(strips.bytes.size());
  std::exclusive_scan(strips.bytes.begin(), strips.bytes.end(), offsets.begin(), head_bytes);
  const Index end = offsets.back() + strips.bytes.back();
  const Index start = round_up(end, 8);
  const bool big = start + std::ssize(description.text) + pages * (longest_directory + 8 * in_page) > highest<uint32_t>;

  Directories directories(start, big);
  for (Index page = 0; page < pages; ++page) {
    directories.add_long(TIFFTAG_IMAGEWIDTH, form.width);
    directories.add_long(TIFFTAG_IMAGELENGTH, form.height);
    directories.add_shorts(TIFFTAG_BITSPERSAMPLE, form.bits, form.samples);
    directories.add_shorts(TIFFTAG_COMPRESSION, strips.are_deflated ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE);
    directories.add_shorts(TIFFTAG_PHOTOMETRIC, form.samples == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    if (page == 0)
      directories.add(TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, std::ssize(description.text) + 1, description.text + '\0');
    directories.add_offsets(TIFFTAG_STRIPOFFSETS, std::span(offsets).subspan(page * in_page, in_page));
    directories.add_shorts(TIFFTAG_SAMPLESPERPIXEL, form.samples);
    directories.add_long(TIFFTAG_ROWSPERSTRIP, strips.rows);
    directories.add_offsets(TIFFTAG_STRIPBYTECOUNTS, std::span(strips.bytes).subspan(page * in_page, in_page));
    if (const auto [y, x] = description.resolution; y > 0 || x > 0) {
      directories.add_fraction(TIFFTAG_XRESOLUTION, x > 0 ? x : 1);
      directories.add_fraction(TIFFTAG_YRESOLUTION, y > 0 ? y : 1);
      directories.add_shorts(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
    }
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

}  // namespace slabflow::tif
