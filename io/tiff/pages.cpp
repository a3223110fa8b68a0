#include "io/tiff/pages.hpp"

#include <tiffio.h>

#include <bit>
#include <cstdio>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/tiff/tiff.hpp"

namespace slabflow::tif {
namespace {

constexpr uint32_t metamorph_planes_tag = 33629;

template <class T>
T field(TIFF* file, uint32_t tag, T value = {}) {
  TIFFGetFieldDefaulted(file, tag, &value);
  return value;
}

int keep_first_error(TIFF* /*file*/, void* kept, const char* /*module*/, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (auto* error = static_cast<std::string*>(kept); error != nullptr && error->empty()) *error = text.data();
  return 1;
}

/// Samples of these sizes are not whole integers of the machine. Each row begins on a byte.
void unpack(const std::byte* from, const PageForm& form, const View& to) {
  const Index row_length = to.box.extent(2) * to.box.extent(3);
  const Index row_bytes = ceil_div(row_length * form.bits, 8);
  const Index sign = form.format == SAMPLEFORMAT_INT ? Index{1} << (form.bits - 1) : 0;
  // libtiff has put 24-bit samples in the machine's order. All others begin with their highest bit.
  const bool low_first = form.bits == 24 && std::endian::native == std::endian::little;
  with_type(to.dtype, [&](auto zero) {
    auto* element = reinterpret_cast<decltype(zero)*>(to.data);
    for (Index row = 0; row < to.box.extent(1); ++row) {
      const std::byte* next = from + row * row_bytes;
      uint64_t bits = 0;
      for (Index i = 0, held = 0; i < row_length; ++i) {
        for (; held < form.bits; held += 8) bits = bits << 8 | std::to_integer<uint64_t>(*next++);
        held -= form.bits;
        auto value = static_cast<Index>(bits >> held & ((uint64_t{1} << form.bits) - 1));
        if (low_first) value = __builtin_bswap32(value) >> 8;
        *element++ = convert<decltype(zero)>((value ^ sign) - sign);
      }
    }
  });
}

}  // namespace

Coords PageForm::shape() const {
  if (samples == 1) return {height, width};
  return planar ? Coords{samples, height, width} : Coords{height, width, samples};
}

StoredType PageForm::type() const {
  if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP)
    refuse({}, "it holds complex numbers; save the real and imaginary parts as two files");
  if (format == SAMPLEFORMAT_IEEEFP && (bits == 16 || bits == 32 || bits == 64))
    return {bits == 64 ? SLABFLOW_FLOAT64 : SLABFLOW_FLOAT32, false, bits == 16};
  if (format == SAMPLEFORMAT_IEEEFP || bits < 1 || (bits > 32 && bits != 64))
    refuse({}, "it holds {} of {} bits, which slabflow does not read",
           format == SAMPLEFORMAT_IEEEFP ? "reals" : "integers", bits);
  if (bits == 1) return {SLABFLOW_BOOL};
  const int step = bits <= 8 ? 0 : (bits <= 16 ? 1 : (bits <= 32 ? 2 : 3));
  return {static_cast<DType>((format == SAMPLEFORMAT_INT ? SLABFLOW_INT8 : SLABFLOW_UINT8) + step)};
}

TiffFile::TiffFile(const std::string& name) : name_(name), handle_(nullptr, &TIFFClose) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 &TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_first_error, error_.get());
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_first_error, nullptr);
  // Unmapped, since a mapped file that shrinks kills the process.
  handle_.reset(TIFFOpenExt(name.c_str(), "rm", options.get()));
  if (!handle_) report("it is cut short or damaged, and cannot be opened as TIFF");
}

void TiffFile::report(const std::string& action) const { fail("{}: {}: {}", name_, action, *error_); }
bool TiffFile::is_swapped() const { return TIFFIsByteSwapped(handle_.get()) != 0; }
uint64_t TiffFile::directory() const { return TIFFCurrentDirOffset(handle_.get()); }

std::vector<Page> TiffFile::read_pages() {
  std::vector<Page> pages{describe_page()};
  while (TIFFLastDirectory(handle_.get()) == 0) {
    error_->clear();
    if (TIFFReadDirectory(handle_.get()) == 0)
      report(fmt::format("it is cut short or damaged after {}", counted(std::ssize(pages), "page")));
    pages.push_back(describe_page());
  }
  return pages;
}

Page TiffFile::describe_page() {
  TIFF* file = handle_.get();
  Page page;
  PageForm& form = page.form;
  form = {field<uint32_t>(file, TIFFTAG_IMAGELENGTH), field<uint32_t>(file, TIFFTAG_IMAGEWIDTH),
          field<uint16_t>(file, TIFFTAG_SAMPLESPERPIXEL)};
  form.planar = form.samples > 1 && field<uint16_t>(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  form.bits = field<uint16_t>(file, TIFFTAG_BITSPERSAMPLE);
  form.format = field<uint16_t>(file, TIFFTAG_SAMPLEFORMAT);
  page.directory = directory();
  const bool tiled = TIFFIsTiled(file) != 0;
  page.segment_height = tiled ? field<uint32_t>(file, TIFFTAG_TILELENGTH)
                              : std::min<Index>(field<uint32_t>(file, TIFFTAG_ROWSPERSTRIP), form.height);
  page.segment_width = tiled ? field<uint32_t>(file, TIFFTAG_TILEWIDTH) : form.width;
  page.description = field<const char*>(file, TIFFTAG_IMAGEDESCRIPTION, "");
  page.is_preview = (field<uint32_t>(file, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  if (const TIFFField* planes = TIFFFindField(file, metamorph_planes_tag, TIFF_ANY);
      planes != nullptr && TIFFFieldReadCount(planes) == TIFF_VARIABLE2) {
    uint32_t count = 0;
    void* values = nullptr;
    if (TIFFGetField(file, metamorph_planes_tag, &count, &values) == 1) page.stacked_planes = std::max(count, 1U);
  }

  const auto scheme = field<uint16_t>(file, TIFFTAG_COMPRESSION);
  const TIFFCodec* codec = TIFFFindCODEC(scheme);
  if (scheme != COMPRESSION_NONE)
    page.compression = codec != nullptr ? lower_case(codec->name) : fmt::format("scheme {}", scheme);
  if (TIFFIsCODECConfigured(scheme) == 0)
    page.problem = fmt::format("this libtiff cannot undo its compression, {}", page.compression);
  if (field<uint32_t>(file, TIFFTAG_IMAGEDEPTH, 1) > 1)
    page.problem = "its pages are volumes; save it with a page for each slice";
  if (field<uint16_t>(file, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR && scheme != COMPRESSION_JPEG) {
    std::array<uint16_t, 2> subsampling{};
    TIFFGetFieldDefaulted(file, TIFFTAG_YCBCRSUBSAMPLING, subsampling.data(), &subsampling[1]);
    if (subsampling[0] * subsampling[1] != 1) page.problem = "its colours are subsampled; save it as RGB";
  }
  if (page.segment_height * page.segment_width == 0 || form.height * form.width * form.samples == 0)
    page.problem = "its pages are empty";

  const uint32_t segments = tiled ? TIFFNumberOfTiles(file) : TIFFNumberOfStrips(file);
  const uint64_t size = TIFFGetSizeProc(file)(TIFFClientdata(file));
  for (uint32_t i = 0; i < segments && page.problem.empty(); ++i) {
    if (TIFFGetStrileOffset(file, i) + TIFFGetStrileByteCount(file, i) > size)
      page.problem = fmt::format("it is cut short: it ends at byte {}, before its pages do", size);
  }
  page.plain_at = find_plain(page);
  return page;
}

std::optional<Index> TiffFile::find_plain(const Page& page) {
  TIFF* file = handle_.get();
  const PageForm& form = page.form;
  if (!page.problem.empty() || !page.compression.empty() || TIFFIsTiled(file) != 0 || form.bits < 8 ||
      !std::has_single_bit(static_cast<unsigned>(form.bits)) ||
      field<uint16_t>(file, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB)
    return std::nullopt;
  const uint64_t start = TIFFGetStrileOffset(file, 0);
  const Index strips_in_plane = ceil_div(form.height, page.segment_height);
  const uint64_t row_bytes = TIFFScanlineSize64(file);
  for (uint32_t i = 0; i < TIFFNumberOfStrips(file); ++i) {
    const Index row = i / strips_in_plane * form.height + i % strips_in_plane * page.segment_height;
    if (start == 0 || TIFFGetStrileOffset(file, i) != start + row * row_bytes) return std::nullopt;
  }
  return static_cast<Index>(start);
}

void TiffFile::read(const Page& page, const View& to, Workbench& bench) {
  TIFF* file = handle_.get();
  error_->clear();
  if (directory() != page.directory && TIFFSetSubDirectory(file, page.directory) == 0) report("a page is damaged");
  if (field<uint16_t>(file, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
      field<uint16_t>(file, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
    TIFFSetField(file, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);

  const PageForm& form = page.form;
  const StoredType type = form.type();
  const bool tiled = TIFFIsTiled(file) != 0;
  const Coords segment{1, page.segment_height, page.segment_width, form.planar ? 1 : form.samples};
  const BoxGrid parts(to.box, segment, {0, 0, 0, 0});
  for (Index i = 0; i < parts.size(); ++i) {
    Box box = parts[i];
    for (int axis = 0; axis < box.axes(); ++axis) {
      const Index start = round_down(box.lo[axis], segment[axis]);
      box = box.with_range(axis, start, start + segment[axis]);
    }
    if (!tiled) box.hi[1] = std::min(box.hi[1], form.height);
    const View whole = View::dense(bench[0].resize(box.volume() * bytes_of(type.dtype)), type.dtype, box);
    const bool packed = form.bits != 8 * type.bytes();
    const Index bytes = box.extent(1) * ceil_div(box.extent(2) * box.extent(3) * form.bits, 8);
    std::byte* stored = packed ? bench[1].resize(bytes) : whole.data;
    const auto plane = static_cast<uint16_t>(box.lo[0]);
    const Index got =
        tiled ? TIFFReadEncodedTile(file, TIFFComputeTile(file, box.lo[2], box.lo[1], 0, plane), stored, bytes)
              : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, box.lo[1], plane), stored, bytes);
    if (got != bytes) report(fmt::format("row {} of a page is damaged", box.lo[1]));
    if (packed) unpack(stored, form, whole);
    type.to_native(whole.data, box.volume());
    copy_on_host(whole.at(parts[i]), to.at(parts[i]));
  }
}

std::string version() {
  const std::string text = split(TIFFGetVersion(), '\n')[0];
  return text.substr(text.rfind(' ') + 1);
}

}  // namespace slabflow::tif
