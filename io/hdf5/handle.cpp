#include "io/hdf5/handle.hpp"

#include <cstdlib>

#include "core/base/error.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/hdf5.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr const char* internal = "HDF5 failed";

/// The system's own words, where the library has wrapped them in a dump of its arguments.
std::string essence_of(const std::string& description) {
  const std::string marker = "error message = '";
  const size_t start = description.find(marker);
  if (start == std::string::npos) return description;
  return description.substr(start + marker.size(),
                            description.find('\'', start + marker.size()) - start - marker.size());
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

void throw_error(const std::string& context) {
  std::string cause;
  const H5E_walk2_t note = [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
    // A search for a missing filter ends in complaints about folders, which hide the filter's name.
    if (error->desc != nullptr && error->maj_num != H5E_PLUGIN) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note, &cause);
  H5Eclear2(H5E_DEFAULT);
  fail("{}: {}", context, essence_of(cause));
}

Handle::~Handle() {
  if (id_ < 0) return;
  const auto held = lock();
  H5Idec_ref(id_);
}

void Handle::close(const std::string& context) {
  if (id_ >= 0) check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), context);
}

Handle pair_type_of(hid_t part, const char* real_name, const char* imag_name) {
  Handle type(H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(part)), internal);
  check(H5Tinsert(type, real_name, 0, part), internal);
  check(H5Tinsert(type, imag_name, H5Tget_size(part), part), internal);
  return type;
}

Handle type_of(DType dtype) {
  if (is_complex(dtype)) return pair_type_of(type_of(part_type_of(dtype)), "r", "i");
  if (dtype == SLABFLOW_BOOL) {
    Handle type(H5Tenum_create(H5T_NATIVE_INT8), internal);
    for (const int8_t value : {int8_t{0}, int8_t{1}})
      check(H5Tenum_insert(type, value == 0 ? "FALSE" : "TRUE", &value), internal);
    return type;
  }
  const std::array natives{H5T_NATIVE_INT8,  H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64,
                           H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64,
                           H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
  return {H5Tcopy(natives.at(dtype - SLABFLOW_INT8)), internal};
}

std::vector<hsize_t> sizes_of(const Coords& coords) { return {coords.begin(), coords.end()}; }

herr_t read_stored_chunk(hid_t dataset, const Coords& origin, std::span<std::byte> to, uint32_t& skipped_filters) {
#if H5_VERSION_GE(2, 0, 0)
  size_t room = to.size();
  return H5Dread_chunk2(dataset, H5P_DEFAULT, sizes_of(origin).data(), &skipped_filters, to.data(), &room);
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, sizes_of(origin).data(), &skipped_filters, to.data());
#endif
}

Handle space_of(const Coords& shape) {
  return {shape.empty() ? H5Screate(H5S_SCALAR) : H5Screate_simple(shape.size(), sizes_of(shape).data(), nullptr),
          internal};
}

std::shared_ptr<void> start(bool as_guest) {
  // After a failed write, the library's own clean-up at exit can crash.
  if (!as_guest) H5dont_atexit();
  // Locks would stop jobs that share an input, and fail on some file systems. Only the variable reaches linked files.
  if (!as_guest) setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
  H5E_auto2_t printer = nullptr;
  void* printer_data = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &printer, &printer_data);
  const auto held = lock();
  register_codecs(as_guest);
  return {nullptr, [=](void* /*nothing*/) { H5Eset_auto2(H5E_DEFAULT, printer, printer_data); }};
}

std::string version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

}  // namespace slabflow::hdf5
