#include "io/hdf5/driver.hpp"

#include <fcntl.h>

#include <cstring>

#include "core/base/error.hpp"

namespace slabflow::hdf5 {
namespace {

/// This is reset when a calling program closes the library, so that the driver is registered again.
hid_t driver_id = H5I_INVALID_HID;

DriverFile& driver_file_of(const H5FD_t* base) { return *static_cast<DriverFile*>(const_cast<H5FD_t*>(base)); }

/// No exception may pass through the library. The system's reason goes on its error stack.
template <class Body>
herr_t reporting(Body&& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    const char* reason = std::strrchr(error.what(), ':');
    H5Epush2(H5E_DEFAULT, __FILE__, "driver", 0, H5E_ERR_CLS, H5E_IO, H5E_WRITEERROR, "%s",
             reason != nullptr ? reason + 2 : error.what());
    return -1;
  }
}

void bind_access(H5FD_class_t& driver) {
  driver.read = [](H5FD_t* base, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t at, size_t size, void* to) {
    return reporting([&] {
      DriverFile& open = driver_file_of(base);
      if (to == open.deferred.data() && size == open.deferred.size()) return static_cast<void>(open.deferred_from = at);
      const File& file = open.file;
      std::memset(to, 0, size);
      file.read(static_cast<std::byte*>(to), std::clamp<Index>(file.size() - static_cast<Index>(at), 0, size), at);
    });
  };
  driver.write = [](H5FD_t* base, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t at, size_t size, const void* from) {
    return reporting([&] {
      if (kind != H5FD_MEM_DRAW) driver_file_of(base).note_structure(at, at + size);
      driver_file_of(base).file.write(static_cast<const std::byte*>(from), size, at);
    });
  };
  driver.truncate = [](H5FD_t* base, hid_t /*transfer*/, hbool_t /*closing*/) {
    return reporting([&] { driver_file_of(base).file.resize(driver_file_of(base).allocated); });
  };
}

H5FD_class_t describe_driver() {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = H5_VFD_MAX / 2 + 1;
#endif
  driver.name = "slabflow";
  driver.maxaddr = highest<Index>;
  driver.fc_degree = H5F_CLOSE_WEAK;
  std::ranges::fill(driver.fl_map, H5FD_MEM_SUPER);
  driver.fl_map[H5FD_MEM_DRAW] = driver.fl_map[H5FD_MEM_GHEAP] = H5FD_MEM_DRAW;
  driver.terminate = [] { return reporting([] { driver_id = H5I_INVALID_HID; }); };
  driver.open = [](const char* name, unsigned flags, hid_t /*access*/, haddr_t /*limit*/) {
    H5FD_t* opened = nullptr;
    reporting([&] { opened = new DriverFile{{}, File(name, (flags & H5F_ACC_RDWR) != 0 ? O_RDWR : O_RDONLY)}; });
    return opened;
  };
  driver.close = [](H5FD_t* base) { return reporting([&] { delete &driver_file_of(base); }); };
  driver.query = [](const H5FD_t* /*base*/, unsigned long* features) -> herr_t {
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* base, H5FD_mem_t /*kind*/) { return driver_file_of(base).allocated; };
  driver.set_eoa = [](H5FD_t* base, H5FD_mem_t /*kind*/, haddr_t end) {
    return reporting([&] { driver_file_of(base).allocated = end; });
  };
  driver.get_eof = [](const H5FD_t* base, H5FD_mem_t /*kind*/) {
    haddr_t size = HADDR_UNDEF;
    reporting([&] { size = driver_file_of(base).file.size(); });
    return size;
  };
  driver.get_handle = [](H5FD_t* base, hid_t /*access*/, void** handle) { return reporting([&] { *handle = base; }); };
  bind_access(driver);
  return driver;
}

}  // namespace

void DriverFile::note_structure(Index start, Index end) {
  auto next = structure.upper_bound(start);
  if (next != structure.begin() && std::prev(next)->second >= start) start = (--next)->first;
  for (; next != structure.end() && next->first <= end; next = structure.erase(next)) end = std::max(end, next->second);
  structure[start] = end;
}

Handle driver_access() {
  const std::string context = "cannot set up HDF5";
  static const H5FD_class_t driver = describe_driver();
  if (driver_id < 0) driver_id = check(H5FDregister(&driver), context);
  Handle access(H5Pcreate(H5P_FILE_ACCESS), context);
  check(H5Pset_driver(access, driver_id, nullptr), context);
  return access;
}

DriverFile& driver_of(hid_t file, const std::string& context) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle), context);
  return driver_file_of(static_cast<H5FD_t*>(handle));
}

}  // namespace slabflow::hdf5
