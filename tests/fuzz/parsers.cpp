// libFuzzer's entry to each parser that slabflow has of its own. SLABFLOW_FUZZ names the one to try.
#include <fcntl.h>
#include <sys/mman.h>
#include <tiffio.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "core/base/cf_time.hpp"
#include "core/base/text.hpp"
#include "core/formula/syntax.hpp"
#include "core/graph/selection.hpp"
#include "core/job/job.hpp"
#include "io/codecs/filters.hpp"
#include "io/mrc/mrc.hpp"
#include "io/netcdf3/netcdf3.hpp"
#include "io/npy/header.hpp"
#include "io/text/layout.hpp"
#include "io/tiff/tiff.hpp"
#include "io/zarr/metadata.hpp"

namespace slabflow::test {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

/// Takes a setting from the front.
unsigned take(std::string_view& bytes) {
  return bytes.empty() ? 0 : static_cast<unsigned char>(std::exchange(bytes, bytes.substr(1))[0]);
}

File file_of(std::string_view bytes) {
  const int memory = memfd_create("input", 0);
  File file(fmt::format("/proc/self/fd/{}", memory), O_RDWR);
  close(memory);
  file.write(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes), 0);
  return file;
}

std::string name_of(const File& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

/// The last element of whatever is accepted can be read.
template <auto List, auto Open>
void read_arrays(const File& file) {
  Opening opening{{name_of(file), ""}, std::make_shared<ChunkCache>()};
  for (const Listing& listing : List(opening)) {
    opening.dataset = listing.dataset;
    const std::shared_ptr<Source> source = Open(opening);
    const Coords& shape = source->info().shape;
    if (shape.product() == 0) continue;
    HostArray element(source->info().dtype, {});
    try {
      source->read(
          Region::of(Box{shape, shape}.grown(Coords::filled(shape.size(), 1), Coords::filled(shape.size(), 0))),
          element.data());
    } catch (const std::runtime_error&) {
      require(false);
    }
  }
}

template <auto List, auto Open>
void try_arrays(std::string_view bytes) {
  read_arrays<List, Open>(file_of(bytes));
}

/// libtiff parses the file itself, so the pages are sound, and only the first one's description is arbitrary.
void try_tiff_description(std::string_view bytes) {
  const unsigned pages = 1 + take(bytes) % 6;
  const unsigned samples = take(bytes) % 2 == 0 ? 1 : 3;
  const File file = file_of("");
  TIFF* const tiff = TIFFOpen(name_of(file).c_str(), "w");
  TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, std::string(bytes).c_str());
  for (unsigned page = 0; page < pages; ++page) {
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, 2);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, 4);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, samples);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, samples == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    std::vector<uint8_t> pixels(size_t{8} * samples);
    require(TIFFWriteEncodedStrip(tiff, 0, pixels.data(), std::ssize(pixels)) > 0 && TIFFWriteDirectory(tiff) == 1);
  }
  TIFFClose(tiff);
  read_arrays<tif::list, tif::open>(file);
}

void try_zarr(std::string_view text) {
  const int version = 2 + static_cast<int>(take(text) % 2);
  try {
    const zarr::ArrayLayout layout = zarr::ArrayLayout::parse(zarr::Json::parse(text), version);
    require(layout.chunk.size() == layout.shape.size() && layout.chunk.product() > 0);
  } catch (const zarr::Json::exception&) {
    // The reader gives these the name of the file.
  }
}

void try_time(std::string_view text) {
  const CfTime time = CfTime::parse(std::string(text), text.size() % 2 == 0 ? "standard" : "360_day");
  require(time.unit_seconds > 0 && std::isfinite(time.second));
}

void try_formula(std::string_view text) { require(!formula::parse(text).canonical().empty()); }

void try_selection(std::string_view text) {
  const Coords shape{take(text), 1, Index{1} << 40, take(text)};
  const Selection selection = Selection::parse(text, shape);
  const Box all = Box::whole(selection.shape);
  require(all.empty() || Box::whole(shape).contains(selection.access.needed(all)));
}

void try_npy(std::string_view bytes) {
  const npy::Header header = npy::parse_header(bytes);
  require(npy::parse_header(npy::header_for(header.type.dtype, header.shape)).shape == header.shape);
}

/// Whatever is accepted can be read.
void try_text(std::string_view bytes) {
  const unsigned choices = take(bytes);
  text_file::TextAddress address({"text", choices % 4 == 1 ? "x" : ""});
  if ((choices & 4) != 0) address.text.decimal = (choices & 8) != 0 ? ',' : '.';
  if ((choices & 16) != 0) address.text.skip_rows = 1;
  if ((choices & 32) != 0) address.text.separator = ",;\t "[choices >> 6];
  const text_file::Text text(file_of(bytes));
  const text_file::Layout layout = text_file::find_layout(text, address);
  HostArray values(layout.info.dtype, layout.info.shape);
  require(layout.info.shape.product() == layout.rows * layout.width);
  try {
    text_file::read_values(text, layout, 0, layout.rows * layout.width, values.data());
  } catch (const std::runtime_error&) {
    require(false);
  }
}

void try_chunk(std::string_view bytes) {
  std::vector<Filter> filters(1 + take(bytes) % 3);
  for (Filter& filter : filters) {
    const std::span<const Codec> known = take(bytes) % 2 == 0 ? codecs() : zarr_codecs();
    filter = {&known[take(bytes) % known.size()], std::vector<unsigned>(take(bytes) % 6)};
    for (unsigned& setting : filter.settings) setting = take(bytes) << (take(bytes) % 25);
  }
  std::vector<std::byte> chunk(1 + 7 * take(bytes));
  const unsigned skipped = take(bytes);
  DecodeBuffers bench;
  std::ranges::copy(bytes, reinterpret_cast<char*>(bench[0].resize(std::ssize(bytes))));
  decode_chunk(filters, skipped, bench, chunk);
}

void try_job(std::string_view text) { require(parse_job(std::string(text), "job").file == "job"); }

}  // namespace
}  // namespace slabflow::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace slabflow::test;
  static const auto parser = std::map<std::string, void (*)(std::string_view)>{
      {"formula", try_formula},
      {"selection", try_selection},
      {"npy", try_npy},
      {"text", try_text},
      {"chunk", try_chunk},
      {"job", try_job},
      {"netcdf", try_arrays<slabflow::netcdf3::list, slabflow::netcdf3::open>},
      {"mrc", try_arrays<slabflow::mrc::list, slabflow::mrc::open>},
      {"tiff", try_tiff_description},
      {"zarr", try_zarr},
      {"time", try_time}}.at(slabflow::environment("SLABFLOW_FUZZ").value_or(""));
  try {
    parser({reinterpret_cast<const char*>(data), size});
  } catch (const std::runtime_error&) {
    // A refusal is a right answer.
  }
  return 0;
}
