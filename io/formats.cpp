#include "io/formats.hpp"

#include <unistd.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/csv/csv.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/png/png.hpp"

namespace slabflow {
namespace {

struct Writer {
  std::vector<std::string> extensions;
  std::vector<std::string> options;
  void (*lay_out)(OutputSpec&);
  std::unique_ptr<Sink> (*create)(const OutputSpec&, const SinkContext&);
};

const Writer& writer_for(const std::filesystem::path& path) {
  static const std::vector<Writer> writers{
      {{".h5", ".hdf5", ".nxs"}, {"compression", "level", "chunks", "write"}, hdf5::lay_out, hdf5::create},
      {{".vtkhdf"},
       {"compression", "level", "chunks", "write", "spacing"},
       hdf5::lay_out_for_vtk,
       hdf5::create_for_vtk},
      {{".csv"}, {"write"}, csv::lay_out, csv::create},
#ifdef SLABFLOW_WITH_PNG
      {{".png"}, {"colormap"}, png::lay_out, png::create},
#endif
  };
  std::string extension = path.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::vector<std::string> known;
  for (const Writer& writer : writers) {
    if (std::ranges::count(writer.extensions, extension) > 0) return writer;
    known.insert(known.end(), writer.extensions.begin(), writer.extensions.end());
  }
  throw UserError(unknown_name("output extension", extension, known));
}

void check_readable(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) refuse({}, "{} is a folder, not a file", path.string());
  if (access(path.c_str(), R_OK) == 0) return;
  if (errno != ENOENT) refuse({}, "cannot read {}: {}", path.string(), std::generic_category().message(errno));
  const std::string start = path.is_absolute() ? "" : " in " + std::filesystem::current_path(ignored).string();
  refuse({}, "there is no file {}{}", path.string(), start);
}

}  // namespace

FileFormats::FileFormats() { hdf5::start(); }

std::shared_ptr<Source> FileFormats::open(const std::string& file, const std::string& dataset) const {
  check_readable(file);
  return hdf5::open(file, dataset);
}

void FileFormats::lay_out(OutputSpec& output) const {
  const Writer& writer = writer_for(output.path);
  for (const std::string& option : output.options) {
    if (std::ranges::count(writer.options, option) > 0) continue;
    refuse({}, "'{}' means nothing for a {} file, which takes {}", option, output.path.extension().string(),
           fmt::join(writer.options, ", "));
  }
  writer.lay_out(output);
}

std::unique_ptr<Sink> FileFormats::create(const OutputSpec& output, const SinkContext& context) const {
  return writer_for(output.path).create(output, context);
}

Provenance::Texts FileFormats::libraries() { return {{"HDF5", hdf5::version()}}; }

}  // namespace slabflow
