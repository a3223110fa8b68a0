#include "io/formats.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/codecs/filters.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/npy/npy.hpp"
#include "io/png/png.hpp"
#include "io/readers.hpp"
#include "io/text/text.hpp"
#include "io/tiff/tiff.hpp"

namespace slabflow {
namespace {

struct Writer {
  std::vector<std::string> extensions;
  std::vector<std::string> options;
  void (*lay_out)(OutputSpec&);
  std::unique_ptr<Sink> (*create)(const OutputSpec&, const SinkContext&);
  bool holds_one_array = false;
};

const Writer& writer_for(const std::filesystem::path& path) {
  static const std::vector<Writer> writers{
      {{".h5", ".hdf5", ".nxs"},
       {"compression", "level", "chunks", "write", "copy", "attributes"},
       hdf5::lay_out,
       hdf5::create},
      {{".vtkhdf"},
       {"compression", "level", "chunks", "write", "spacing"},
       hdf5::lay_out_for_vtk,
       hdf5::create_for_vtk},
      {{".csv"}, {"write"}, text_file::lay_out_csv, text_file::create_csv},
      {{".txt", ".dat"}, {"write"}, nullptr, text_file::create_plain, true},
      {{".npy"}, {"write"}, nullptr, npy::create, true},
#ifdef SLABFLOW_WITH_TIFF
      {{".tif", ".tiff"}, {"write"}, tif::lay_out, tif::create, true},
#endif
#ifdef SLABFLOW_WITH_PNG
      {{".png"}, {"colormap"}, png::lay_out, png::create},
#endif
  };
  const std::string extension = lower_case(path.extension().string());
  std::vector<std::string> known;
  for (const Writer& writer : writers) {
    if (std::ranges::count(writer.extensions, extension) > 0) return writer;
    known.insert(known.end(), writer.extensions.begin(), writer.extensions.end());
  }
  throw UserError(unknown_name("output extension", extension, known));
}

}  // namespace

FileFormats::FileFormats(Role role) : hdf5_(hdf5::start(role == Role::guest)) {}

std::shared_ptr<Source> FileFormats::open(const InputAddress& address, const Team& team) const {
  return open_input(address, team);
}

void FileFormats::lay_out(OutputSpec& output) const {
  const Writer& writer = writer_for(output.path);
  for (const std::string& option : output.options) {
    if (std::ranges::count(writer.options, option) > 0) continue;
    refuse({}, "'{}' means nothing for a {} file, which takes {}", option, output.path.extension().string(),
           fmt::join(writer.options, ", "));
  }
  if (writer.holds_one_array && output.arrays.size() > 1) {
    refuse({}, "a {} file holds one array, so '{}' and '{}' each need their own, or a .h5 file",
           output.path.extension().string(), output.arrays[0].name, output.arrays[1].name);
  }
  if (writer.lay_out != nullptr) writer.lay_out(output);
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
