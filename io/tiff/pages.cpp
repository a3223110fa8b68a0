#include "io/tiff/pages.hpp"

#include <tiffio.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/read/conventions.hpp"
#include "io/tiff/samples.hpp"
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

/// The values of a tag that libtiff has no meaning for, and so gives with their count.
std::pair<uint32_t, const void*> unknown_field(TIFF* file, uint32_t tag) {
  const TIFFField* about = TIFFFindField(file, tag, TIFF_ANY);
  uint32_t count = 0;
  void* values = nullptr;
  if (about != nullptr && TIFFFieldReadCount(about) == TIFF_VARIABLE2) TIFFGetField(file, tag, &count, &values);
  return {count, values};
}

/// Only some versions of libtiff know GDAL's tags.
std::string text_field(TIFF* file, uint32_t tag) {
  const TIFFField* about = TIFFFindField(file, tag, TIFF_ANY);
  if (about == nullptr || TIFFFieldDataType(about) != TIFF_ASCII) return {};
  if (TIFFFieldPassCount(about) == 0) return field<const char*>(file, tag, "");
  const auto [count, values] = unknown_field(file, tag);
  const auto* text = static_cast<const char*>(values);
  return count == 0 ? "" : std::string(text, strnlen(text, count));
}

/// libtiff knows the tag only under the compressions for which it undoes a predictor.
bool knows_predictors(TIFF* file) {
  const TIFFField* about = TIFFFindField(file, TIFFTAG_PREDICTOR, TIFF_ANY);
  return about != nullptr && TIFFFieldIsAnonymous(about) == 0;
}

/// The whole number under a tag of the current directory, from the file's own bytes.
std::optional<uint64_t> number_in_directory(TIFF* file, uint32_t tag) {
  const bool is_big_endian = TIFFIsBigEndian(file) != 0;
  const auto number_at = [&](uint64_t offset, int size) {
    std::array<uint8_t, sizeof(uint64_t)> bytes{};
    uint64_t number = 0;
    if (pread(TIFFFileno(file), bytes.data(), size, static_cast<off_t>(offset)) != size) return number;
    for (int i = 0; i < size; ++i) number = number << 8 | bytes.at(is_big_endian ? i : size - 1 - i);
    return number;
  };
  const int word = TIFFIsBigTIFF(file) != 0 ? 8 : 4;
  const int count_bytes = word == 8 ? 8 : 2;
  uint64_t entry = TIFFCurrentDirOffset(file) + count_bytes;
  // An entry is a tag and a type of two bytes each, and a count and a value of a word each.
  for (uint64_t left = number_at(entry - count_bytes, count_bytes); left > 0; --left, entry += 4 + 2 * word) {
    if (number_at(entry, 2) != tag) continue;
    return number_at(entry + 4 + word,
                     std::min(TIFFDataWidth(static_cast<TIFFDataType>(number_at(entry + 2, 2))), word));
  }
  return std::nullopt;
}

int stated_predictor(TIFF* file) {
  if (knows_predictors(file)) return field<uint16_t>(file, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
  // Under other compressions libtiff notes that the tag is there, but drops its value. Those for pictures, such as
  // JPEG, take no differences.
  const auto scheme = field<uint16_t>(file, TIFFTAG_COMPRESSION);
  if (TIFFFindField(file, TIFFTAG_PREDICTOR, TIFF_ANY) == nullptr ||
      (scheme != COMPRESSION_NONE && scheme != COMPRESSION_PACKBITS))
    return PREDICTOR_NONE;
  return static_cast<int>(std::clamp<uint64_t>(number_in_directory(file, TIFFTAG_PREDICTOR).value_or(0), PREDICTOR_NONE,
                                               highest<uint16_t>));
}

bool is_absent(TIFF* file, uint32_t segment) {
  return TIFFGetStrileOffset(file, segment) == 0 || TIFFGetStrileByteCount(file, segment) == 0;
}

void fill_absent(const Page& page, const View& to) {
  const HostArray stated = parse_stated_number(page.no_data).value_or(HostArray::scalar(0));
  const HostArray fill =
      is_real(to.dtype) || stated.fits(to.dtype) ? stated.converted(to.dtype) : HostArray(to.dtype, {});
  copy_on_host({fill.view().data, to.dtype, to.box, Coords::filled(to.box.axes(), 0)}, to);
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
           format == SAMPLEFORMAT_IEEEFP ? "floating-point numbers" : "integers", bits);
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
  TIFFGetField(file, TIFFTAG_YRESOLUTION, page.resolution.data());
  TIFFGetField(file, TIFFTAG_XRESOLUTION, &page.resolution[1]);
  page.is_preview = (field<uint32_t>(file, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  page.no_data = text_field(file, TIFFTAG_GDAL_NODATA);
  page.gdal_metadata = text_field(file, TIFFTAG_GDAL_METADATA);
  page.stacked_planes = std::max(unknown_field(file, metamorph_planes_tag).first, 1U);

  const auto scheme = field<uint16_t>(file, TIFFTAG_COMPRESSION);
  const TIFFCodec* codec = TIFFFindCODEC(scheme);
  if (scheme != COMPRESSION_NONE)
    page.compression = codec != nullptr ? lower_case(codec->name) : fmt::format("scheme {}", scheme);
  if (TIFFIsCODECConfigured(scheme) == 0)
    page.problem =
        fmt::format("it is compressed with {}, which the installed libtiff cannot decompress", page.compression);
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
    page.is_sparse = page.is_sparse || is_absent(file, i);
    if (!is_absent(file, i) && TIFFGetStrileOffset(file, i) + TIFFGetStrileByteCount(file, i) > size)
      page.problem = fmt::format("it is cut short: it ends at byte {}, before its pages do", size);
  }
  find_predictor(page);
  page.plain_at = find_plain(page);
  return page;
}

void TiffFile::find_predictor(Page& page) {
  const int predictor = stated_predictor(handle_.get());
  const bool has_whole_words = page.form.bits >= 8 && std::has_single_bit(static_cast<unsigned>(page.form.bits));
  if (predictor > PREDICTOR_FLOATINGPOINT ||
      (predictor == PREDICTOR_FLOATINGPOINT && page.form.format != SAMPLEFORMAT_IEEEFP))
    page.problem = fmt::format(
        "it is compressed with the TIFF predictor {}, which slabflow cannot undo for this type of value; save it "
        "without a predictor",
        predictor);
  if (!knows_predictors(handle_.get()) || !has_whole_words) page.predictor = predictor;
}

std::optional<Index> TiffFile::find_plain(const Page& page) {
  TIFF* file = handle_.get();
  const PageForm& form = page.form;
  if (!page.problem.empty() || !page.compression.empty() || page.is_sparse || page.predictor != PREDICTOR_NONE ||
      TIFFIsTiled(file) != 0 || form.bits < 8 || !std::has_single_bit(static_cast<unsigned>(form.bits)) ||
      field<uint16_t>(file, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB)
    return std::nullopt;
  const uint64_t start = TIFFGetStrileOffset(file, 0);
  const Index strips_in_plane = ceil_div(form.height, page.segment_height);
  const uint64_t row_bytes = TIFFScanlineSize64(file);
  for (uint32_t i = 0; i < TIFFNumberOfStrips(file); ++i) {
    const Index row = i / strips_in_plane * form.height + i % strips_in_plane * page.segment_height;
    if (TIFFGetStrileOffset(file, i) != start + row * row_bytes) return std::nullopt;
  }
  return static_cast<Index>(start);
}

void TiffFile::read(const Page& page, const View& to, DecodeBuffers& buffers) {
  TIFF* file = handle_.get();
  error_->clear();
  if (directory() != page.directory && TIFFSetSubDirectory(file, page.directory) == 0) report("a page is damaged");
  if (field<uint16_t>(file, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
      field<uint16_t>(file, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
    TIFFSetField(file, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  if (page.predictor != PREDICTOR_NONE && knows_predictors(file)) TIFFSetField(file, TIFFTAG_PREDICTOR, PREDICTOR_NONE);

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
    const auto plane = static_cast<uint16_t>(box.lo[0]);
    const uint32_t number =
        tiled ? TIFFComputeTile(file, box.lo[2], box.lo[1], 0, plane) : TIFFComputeStrip(file, box.lo[1], plane);
    if (is_absent(file, number)) {
      fill_absent(page, to.at(parts[i]));
      continue;
    }
    if (!tiled) box.hi[1] = std::min(box.hi[1], form.height);
    const View whole = View::dense(buffers[0].resize(box.volume() * bytes_of(type.dtype)), type.dtype, box);
    const bool packed = form.bits != 8 * type.bytes();
    const Index bytes = box.extent(1) * ceil_div(box.extent(2) * box.extent(3) * form.bits, 8);
    std::byte* stored = packed ? buffers[1].resize(bytes) : whole.data;
    const Index got = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(file, number, stored, bytes);
    if (got != bytes) report(fmt::format("row {} of a page is damaged", box.lo[1]));
    to_elements(page, is_swapped(), stored, whole);
    copy_on_host(whole.at(parts[i]), to.at(parts[i]));
  }
}

std::string version() {
  const std::string text = split(TIFFGetVersion(), '\n')[0];
  return text.substr(text.rfind(' ') + 1);
}

}  // namespace slabflow::tif
