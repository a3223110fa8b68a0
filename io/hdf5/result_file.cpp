#include "io/hdf5/result_file.hpp"

#include "core/base/error.hpp"
#include "io/codecs/filters.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/driver.hpp"
#include "io/hdf5/extras.hpp"
#include "io/hdf5/snapshot.hpp"
#include "io/provenance.hpp"

namespace slabflow::hdf5 {
namespace {

/// Large arrays begin on a page, so that no page holds both one rank's elements and the structure.
constexpr hsize_t page_bytes = 4096;
constexpr hsize_t least_aligned_bytes = 1 << 20;

HostArray numbers_in(const nlohmann::json& leaf) {
  if (leaf.is_number_float()) return HostArray::scalar(leaf.get<double>());
  if (leaf.is_number()) return HostArray::scalar(leaf.get<Index>());
  HostArray list(SLABFLOW_INT64, {std::ssize(leaf)});
  std::ranges::copy(leaf.get<std::vector<Index>>(), list.words().begin());
  return list;
}

}  // namespace

ResultFile::ResultFile(const OutputSpec& output, const SinkContext& context, Flavour flavour)
    : context_("cannot write " + output.path.string()),
      output_(output),
      flavour_(flavour),
      path_(context.partial),
      stays_open_(context.keeps_caches) {
  const auto held = lock();
  file_ = context.recorded.empty()
              ? Handle(H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, group_creation(H5P_FILE_CREATE), access()), context_)
              : reopen(path_, restore(path_, context.recorded), access(), context_);
  rest();
}

Handle ResultFile::group_creation(hid_t kind) const {
  Handle creation(H5Pcreate(kind), context_);
  // netCDF adds only to files whose groups know the order of their members.
  if (flavour_ == Flavour::netcdf)
    check(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED), context_);
  return creation;
}

Handle ResultFile::access() const {
  Handle access = driver_access();
  check(H5Pset_alignment(access, least_aligned_bytes, page_bytes), context_);
  return access;
}

void ResultFile::rest() {
  if (stays_open_ || file_ < 0) return;
  const auto held = lock();
  datasets_.clear();
  check(H5Fflush(file_, H5F_SCOPE_LOCAL), context_);
  structure_ = driver_of(file_, context_).structure;
  file_.close(context_);
}

void ResultFile::use(const std::function<void()>& body) {
  if (const auto held = lock(); file_ < 0) file_ = reopen(path_, structure_, access(), context_);
  body();
  rest();
}

const Handle& ResultFile::dataset(int entry) {
  Handle& dataset = datasets_[entry];
  if (dataset < 0) dataset = Handle(H5Dopen2(file_, dataset_paths_.at(entry).c_str(), H5P_DEFAULT), context_);
  return dataset;
}

std::string ResultFile::snapshot() const {
  const auto held = lock();
  return snapshot_of(file_, context_);
}

Index ResultFile::create(int entry, const SavedArray& array) {
  const auto held = lock();
  const Handle links(H5Pcreate(H5P_LINK_CREATE), context_);
  check(H5Pset_create_intermediate_group(links, 1), context_);
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE), context_);
  check(H5Pset_obj_track_times(creation, false), context_);
  if (array.chunk.empty()) {
    check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), context_);
    check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), context_);
  } else {
    check(H5Pset_chunk(creation, array.chunk.size(), sizes_of(array.chunk).data()), context_);
    const auto [method, level] = compression_of(output_);
    const auto setting = static_cast<unsigned>(level);
    if (method != Compression::none) check(H5Pset_shuffle(creation), context_);
    if (method == Compression::gzip) check(H5Pset_deflate(creation, setting), context_);
    if (method == Compression::zstd)
      check(H5Pset_filter(creation, zstd_filter, H5Z_FLAG_OPTIONAL, 1, &setting), context_);
  }
  const std::string& path = dataset_paths_[entry] = array.stored_path();
  const bool is_resumed = H5Lexists(file_, path.c_str(), H5P_DEFAULT) > 0;
  datasets_[entry] = Handle(is_resumed ? H5Dopen2(file_, path.c_str(), H5P_DEFAULT)
                                       : H5Dcreate2(file_, path.c_str(), stored_type(array.dtype),
                                                    space_of(array.shape), links, creation, H5P_DEFAULT),
                            context_);
  if (is_resumed && Coords(chunk_of(Handle(H5Dget_create_plist(datasets_[entry]), context_))) != array.chunk)
    fail("{}: the interrupted run began to write {} with other chunks; to start afresh, run without --resume", context_,
         path);
  return array.chunk.empty() && array.shape.product() > 0 ? static_cast<Index>(H5Dget_offset(datasets_[entry])) : 0;
}

void ResultFile::write_chunk(int entry, const Coords& origin, std::span<const std::byte> bytes) {
  const auto held = lock();
  check(H5Dwrite_chunk(dataset(entry), H5P_DEFAULT, 0, sizes_of(origin).data(), bytes.size(), bytes.data()), context_);
}

std::vector<std::byte> ResultFile::read_chunk(int entry, const Coords& origin) {
  const auto held = lock();
  hsize_t length = 0;
  check(H5Dget_chunk_storage_size(dataset(entry), sizes_of(origin).data(), &length), context_);
  std::vector<std::byte> bytes(length);
  uint32_t skipped_filters = 0;
  check(read_stored_chunk(dataset(entry), origin, bytes, skipped_filters), context_);
  return bytes;
}

void ResultFile::write_whole(int entry, const HostArray& value) {
  const auto held = lock();
  if (value.shape().product() == 0) return;
  check(H5Dwrite(dataset(entry), stored_type(value.dtype()), H5S_ALL, H5S_ALL, H5P_DEFAULT, value.data()), context_);
}

void ResultFile::seal(int entry, uint64_t checksum) {
  const auto held = lock();
  if (H5Aexists(dataset(entry), "checksum") <= 0)
    write_attribute(dataset(entry), "checksum", HostArray::scalar(checksum));
  datasets_[entry].close(context_);
}

Handle ResultFile::make_group(hid_t parent, const std::string& name) const {
  return {H5Gcreate2(parent, name.c_str(), H5P_DEFAULT, group_creation(H5P_GROUP_CREATE), H5P_DEFAULT), context_};
}

void ResultFile::write_tree(hid_t group, const nlohmann::json& tree) const {
  for (const auto& [name, value] : tree.items()) {
    if (value.is_object()) {
      write_tree(make_group(group, name), value);
    } else if (value.is_string()) {
      write_attribute(group, name, value.get<std::string>());
    } else {
      write_attribute(group, name, numbers_in(value));
    }
  }
}

void ResultFile::close(const OutputSpec& output, const Provenance& provenance) {
  const auto held = lock();
  {
    datasets_.clear();
    // These are written only now, since text goes to heaps that a snapshot does not hold.
    copy_objects(output_, file_);
    set_attributes(output_, file_);
    if (flavour_ != Flavour::vtk) describe_arrays(output, flavour_, file_);
    write_attribute(file_, "slabflow_format", HostArray::scalar(format_version));
    const Handle group = make_group(file_, "slabflow");
    const Handle job(H5Dcreate2(group, "job", text_type(), space_of({}), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                     context_);
    const char* text = provenance.job.c_str();
    check(H5Dwrite(job, text_type(), H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<const void*>(&text)), context_);
    // Format 1 has the job as a dataset, and the ranks in 32 bits.
    write_attribute(group, "ranks", HostArray::scalar(provenance.ranks));
    nlohmann::json rest = record_of(provenance);
    for (const char* written : {"job", "ranks"}) rest.erase(written);
    write_tree(group, rest);
  }
  check(H5Fflush(file_, H5F_SCOPE_LOCAL), context_);
  file_.close(context_);
}

}  // namespace slabflow::hdf5
