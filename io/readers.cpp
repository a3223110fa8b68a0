#include "io/readers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/error.hpp"
#include "core/base/patterns.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/mrc/mrc.hpp"
#include "io/netcdf3/netcdf3.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "io/raw/raw.hpp"
#include "io/read/frames.hpp"
#include "io/text/text.hpp"
#include "io/tiff/tiff.hpp"
#include "io/zarr/zarr.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Reader {
  FileOpener open;
  std::vector<Listing> (*list)(const Opening&);
};

void check_readable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) && path.extension() == ".zarr")
    refuse({}, "{} is not a Zarr store: the folder has none of the files {}", path.string(),
           fmt::join(zarr::metadata_names, ", "));
  if (fs::is_directory(path, ignored))
    refuse({}, "{} is a folder, not a file; to read its files as a stack, give a pattern such as \"{}\"", path.string(),
           (path / "*.tif").string());
  if (access(path.c_str(), R_OK) == 0 && !fs::is_regular_file(path, ignored))
    refuse({}, "{} is not a plain file; slabflow cannot read from a pipe or a device", path.string());
  if (access(path.c_str(), R_OK) == 0) return;
  if (errno != ENOENT) refuse({}, "cannot read {}: {}", path.string(), std::generic_category().message(errno));
  const std::string start = path.is_absolute() ? "" : " in " + fs::current_path(ignored).string();
  const bool means_home = path.string().starts_with("~/") || path.string().starts_with("$HOME/");
  refuse({}, "there is no file {}{}{}", path.string(), start,
         means_home ? "; a job does not expand ~ or $HOME, so write ${env.HOME} instead" : "");
}

/// The signature may follow a user block, whose size is a power of two.
bool is_hdf5(const File& file) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
  std::array<char, signature.size()> found{};
  const Index size = file.size();
  for (Index at = 0; at + std::ssize(found) <= size; at = std::max<Index>(2 * at, 512)) {
    file.read(reinterpret_cast<std::byte*>(found.data()), found.size(), at);
    if (std::ranges::equal(found, signature)) return true;
  }
  return false;
}

void refuse_other_formats(const std::string& name, std::string_view head) {
  constexpr std::array<std::pair<std::string_view, const char*>, 7> others{{
      {"\x0e\x03\x13\x01", "HDF4; convert it with h4toh5"},
      {"MATLAB 5.0", "a MATLAB file in a format older than version 7.3; save it again with save(..., '-v7.3')"},
      {"PK\x03\x04", "a zip archive, such as .npz or .xlsx; unzip the .npy files, or save the sheet as .csv"},
      {"\x1f\x8b", "compressed with gzip; unpack it with gunzip"},
      {"\x89PNG", "a PNG picture; save it as TIFF"},
      {"\xff\xd8\xff", "a JPEG picture; save it as TIFF"},
      {"SIMPLE  =", "FITS; save the image as HDF5, TIFF or .npy"},
  }};
  for (const auto& [start, what] : others) {
    if (head.starts_with(start)) refuse({name}, "slabflow cannot read this file, since it is {}", what);
  }
  if (head.empty()) refuse({name}, "the file is empty");
  const std::string extension = lower_case(fs::path(name).extension().string());
  for (const char* binary : {".h5", ".hdf5", ".hdf", ".nxs", ".nc", ".tif", ".tiff", ".npy"}) {
    if (extension == binary)
      refuse({name},
             "the file does not begin as an HDF5, netCDF, TIFF or .npy file does, so it is damaged or of another "
             "format than "
             "its extension says");
  }
}

Reader reader_for(const std::string& name) {
  if (zarr::is_store(name)) return {zarr::open, zarr::list};
  check_readable(name);
  const File file(name, O_RDONLY);
  const std::string head = file.head(16);
  if (head.starts_with(npy::magic)) return {npy::open, npy::list};
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
#ifdef SLABFLOW_WITH_TIFF
    if (head.starts_with(start)) return {tif::open, tif::list};
#else
    if (head.starts_with(start))
      refuse({name}, "this slabflow cannot read TIFF files, since it was built without libtiff 4.5 and pugixml");
#endif
  }
  if (is_hdf5(file)) return {hdf5::open, hdf5::list};
  for (const char* start : {"CDF\x01", "CDF\x02", "CDF\x05"}) {
    if (head.starts_with(start)) return {netcdf3::open, netcdf3::list};
  }
  if (mrc::is_mrc(file)) return {mrc::open, mrc::list};
  refuse_other_formats(name, head);
  return {text_file::open, text_file::list};
}

bool gives_any(const Opening& opening, const FormatSchema& schema) {
  return std::ranges::any_of(schema, [&](const Option& option) { return opening.options.contains(option.name); });
}

std::shared_ptr<Source> open_file(const Opening& opening) {
  const bool is_raw = opening.options.contains("raw");
  if (is_raw) check_readable(opening.file);
  const FileOpener open = is_raw ? raw::open : reader_for(opening.file).open;
  if (open != text_file::open && gives_any(opening, text_file::input_options()))
    refuse({opening.file},
           "the options 'separator', 'decimal' and 'skip_rows' apply only to text files, and this file is not text; "
           "remove them");
  if (!is_raw && gives_any(opening, raw::input_options()))
    refuse({},
           "'shape' and 'offset' apply only to a raw file with no header; for such a file, also give its type, as in "
           "raw: uint16. Otherwise remove them");
  return open(opening);
}

/// Before a run, whatever is wrong with an input is the user's to mend.
template <class Body>
auto as_mistake(Body&& body, const std::string& job_file = {}) {
  try {
    return body();
  } catch (const UserError& error) {
    // A place in a file of data stands after the place in the job, but an option has its own.
    if (error.file() == job_file && !job_file.empty()) throw;
    throw UserError(error.what());
  } catch (const std::runtime_error& error) {
    throw UserError(error.what());
  }
}

}  // namespace

FormatSchema options_of_readers() {
  FormatSchema all = text_file::input_options();
  std::ranges::copy(raw::input_options(), std::back_inserter(all));
  return all;
}

std::shared_ptr<Source> open_input(const InputAddress& address, const Team& team) {
  const Opening opening{address, std::make_shared<ChunkCache>()};
  const bool is_series = is_pattern(address.file) || !address.listed.empty() || address.join;
  return as_mistake([&] { return (is_series ? open_frames : open_together)(opening, open_file, team); },
                    address.options.empty() ? "" : address.options.begin()->second.where.file);
}

std::vector<Listing> list_arrays(const std::string& file) {
  const InputAddress address = split_address(file);
  if (!address.dataset.empty() || is_pattern(address.file)) {
    const SourceInfo info = open_input(address, Team())->info();
    Listing listing = Listing::of(info);
    if (info.chunk.product() > 1) listing.chunks.assign(info.chunk.begin(), info.chunk.end());
    return {listing};
  }
  return as_mistake([&] { return reader_for(file).list({address, std::make_shared<ChunkCache>()}); });
}

}  // namespace slabflow
