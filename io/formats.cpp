#include "io/formats.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/codecs/filters.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/npy/npy.hpp"
#include "io/png/png.hpp"
#include "io/readers.hpp"
#include "io/shared_file.hpp"
#include "io/svg/svg.hpp"
#include "io/text/text.hpp"
#include "io/tiff/tiff.hpp"
#include "io/zarr/zarr.hpp"

namespace slabflow {
namespace {

struct Writer {
  std::vector<std::string> extensions;
  FormatSchema options;
  void (*lay_out)(OutputSpec&);
  std::unique_ptr<Sink> (*create)(const OutputSpec&, const SinkContext&);
  bool holds_one_array = false;
  bool holds_complex = false;
  bool makes_sheets = false;
};

const std::vector<Writer>& writers() {
  static const std::vector<Writer> all{
      {{".h5", ".hdf5", ".nxs"}, hdf5::output_options(), hdf5::lay_out, hdf5::create, false, true},
      {{".nc"}, hdf5::output_options(), hdf5::lay_out_for_netcdf, hdf5::create},
      {{".ome.zarr"}, zarr::image_options(), zarr::lay_out_image, zarr::create_image},
      {{".zarr"}, zarr::output_options(), zarr::lay_out, zarr::create, false, true},
      {{".vtkhdf"}, hdf5::vtk_options(), hdf5::lay_out_for_vtk, hdf5::create_for_vtk},
      {{".csv"},
       {text_file::coordinates_option, SharedFile::write_option},
       text_file::lay_out_csv,
       text_file::create_csv},
      {{".txt", ".dat"}, {SharedFile::write_option}, nullptr, text_file::create_plain, true},
      {{".npy"}, {SharedFile::write_option}, nullptr, npy::create, true, true},
      {{".svg"}, svg::output_options(), svg::lay_out, svg::create},
#ifdef SLABFLOW_WITH_TIFF
      {{".tif", ".tiff"}, tif::output_options(), tif::lay_out, tif::create, true},
#endif
#ifdef SLABFLOW_WITH_PNG
      {.extensions = {".png"},
       .options = png::output_options(),
       .lay_out = png::lay_out,
       .create = png::create,
       .makes_sheets = true},
#endif
  };
  return all;
}

const Writer& writer_for(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  std::vector<std::string> known;
  for (const Writer& writer : writers()) {
    if (std::ranges::any_of(writer.extensions, [&](const std::string& own) {
          return !extension.empty() && lower_case(path.string()).ends_with(own);
        }))
      return writer;
    known.insert(known.end(), writer.extensions.begin(), writer.extensions.end());
  }
  throw UserError(unknown_name("output extension", extension, known));
}

/// Whether other programs would put a number into this name, as in `s_%04d.tif`, `s_{n}.tif` or `s_####.tif`.
bool looks_numbered(const std::string& name) {
  const size_t percent = name.find('%');
  const size_t letter = percent == std::string::npos ? percent : name.find_first_not_of("0123456789.", percent + 1);
  return (letter != std::string::npos && (name[letter] == 'd' || name[letter] == 'i')) ||
         name.find('}', name.find('{')) != std::string::npos || name.find('*') != std::string::npos ||
         name.find("##") != std::string::npos;
}

}  // namespace

FileFormats::FileFormats(Role role) : hdf5_(hdf5::start(role == Role::guest)) {}

std::shared_ptr<Source> FileFormats::open(const InputAddress& address, const Team& team) const {
  return open_input(address, team);
}

FormatSchema FileFormats::input_options() const { return options_of_readers(); }

FormatSchema FileFormats::output_options(const std::filesystem::path& path) const { return writer_for(path).options; }

std::vector<std::string> FileFormats::output_keys() const {
  std::vector<std::string> keys;
  for (const Writer& writer : writers()) {
    for (const Option& option : writer.options) {
      if (std::ranges::count(keys, option.name) == 0) keys.emplace_back(option.name);
    }
  }
  return keys;
}

bool FileFormats::makes_sheets(const std::filesystem::path& path) const { return writer_for(path).makes_sheets; }

void FileFormats::lay_out(OutputSpec& output) const {
  const Writer& writer = writer_for(output.path);
  if (writer.holds_one_array && output.arrays.size() > 1) {
    refuse({},
           "a {} file holds one array, but this output lists both '{}' and '{}'; give each a file of its own, or save "
           "them together in a .h5 file",
           output.path.extension().string(), output.arrays[0].name, output.arrays[1].name);
  }
  for (const SavedArray& array : output.arrays) {
    if (is_complex(array.dtype) && !writer.holds_complex && output.compared.empty())
      refuse({}, "'{}' is complex, which a {} file cannot hold; save abs() or real() of it, or use .h5 or .npy",
             array.name, output.path.extension().string());
  }
  if (writer.lay_out != nullptr) writer.lay_out(output);
  if (looks_numbered(output.path.filename()))
    output.warnings.emplace_back(
        "this name looks like a pattern, but it is taken literally, so one file of exactly this name is written; for a "
        "series of numbered TIFF files, use a name such as s_{index:04}.tif");
}

std::unique_ptr<Sink> FileFormats::create(const OutputSpec& output, const SinkContext& context) const {
  return writer_for(output.path).create(output, context);
}

Provenance::Texts FileFormats::libraries() {
  std::vector<std::string> filters;
  for (const Codec& codec : codecs()) filters.emplace_back(codec.name);
  Provenance::Texts libraries{{"HDF5", hdf5::version()}, {"filters", fmt::to_string(fmt::join(filters, ", "))}};
#ifdef SLABFLOW_WITH_TIFF
  libraries.emplace_back("libtiff", tif::version());
#endif
  return libraries;
}

}  // namespace slabflow
