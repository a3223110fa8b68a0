#include "io/hdf5/rollback_driver.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "core/base/error.hpp"
#include "core/base/file.hpp"

namespace slabflow::hdf5 {
namespace {

struct OpenFile : H5FD_t {
  File file;
  haddr_t allocated = 0;
  /// Disjoint stretches, from the start of each to its end.
  std::map<Index, Index> structure{};

  static OpenFile& of(const H5FD_t* base) { return *static_cast<OpenFile*>(const_cast<H5FD_t*>(base)); }

  void note_structure(Index start, Index end) {
    auto next = structure.upper_bound(start);
    if (next != structure.begin() && std::prev(next)->second >= start) start = (--next)->first;
    for (; next != structure.end() && next->first <= end; next = structure.erase(next))
      end = std::max(end, next->second);
    structure[start] = end;
  }
};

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
      const File& file = OpenFile::of(base).file;
      std::memset(to, 0, size);
      file.read(static_cast<std::byte*>(to), std::clamp<Index>(file.size() - static_cast<Index>(at), 0, size), at);
    });
  };
  driver.write = [](H5FD_t* base, H5FD_mem_t kind, hid_t /*transfer*/, haddr_t at, size_t size, const void* from) {
    return reporting([&] {
      if (kind != H5FD_MEM_DRAW) OpenFile::of(base).note_structure(at, at + size);
      OpenFile::of(base).file.write(static_cast<const std::byte*>(from), size, at);
    });
  };
  driver.truncate = [](H5FD_t* base, hid_t /*transfer*/, hbool_t /*closing*/) {
    return reporting([&] { OpenFile::of(base).file.resize(OpenFile::of(base).allocated); });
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
  driver.open = [](const char* name, unsigned /*flags*/, hid_t /*access*/, haddr_t /*limit*/) {
    H5FD_t* opened = nullptr;
    reporting([&] { opened = new OpenFile{{}, File(name, O_RDWR)}; });
    return opened;
  };
  driver.close = [](H5FD_t* base) { return reporting([&] { delete &OpenFile::of(base); }); };
  driver.query = [](const H5FD_t* /*base*/, unsigned long* features) -> herr_t {
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* base, H5FD_mem_t /*kind*/) { return OpenFile::of(base).allocated; };
  driver.set_eoa = [](H5FD_t* base, H5FD_mem_t /*kind*/, haddr_t end) {
    return reporting([&] { OpenFile::of(base).allocated = end; });
  };
  driver.get_eof = [](const H5FD_t* base, H5FD_mem_t /*kind*/) {
    haddr_t size = HADDR_UNDEF;
    reporting([&] { size = OpenFile::of(base).file.size(); });
    return size;
  };
  driver.get_handle = [](H5FD_t* base, hid_t /*access*/, void** handle) { return reporting([&] { *handle = base; }); };
  bind_access(driver);
  return driver;
}

OpenFile& driver_of(hid_t file, const std::string& context) {
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle), context);
  return OpenFile::of(static_cast<H5FD_t*>(handle));
}

void append_word(std::string& bytes, Index word) { bytes.append(reinterpret_cast<const char*>(&word), sizeof(word)); }

Index take_word(std::string_view& bytes) {
  Index word = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof(word)));
  return word;
}

}  // namespace

Handle rollback_access() {
  const std::string context = "cannot set up HDF5";
  static const H5FD_class_t driver = describe_driver();
  static const hid_t id = check(H5FDregister(&driver), context);
  Handle access = unlocked_access();
  check(H5Pset_driver(access, id, nullptr), context);
  return access;
}

std::string snapshot_of(hid_t file, const std::string& context) {
  check(H5Fflush(file, H5F_SCOPE_LOCAL), context);
  const OpenFile& open = driver_of(file, context);
  const Index size = open.file.size();
  std::string snapshot;
  append_word(snapshot, size);
  for (const auto& [start, end] : open.structure) {
    const Index length = std::min(end, size) - start;
    if (length <= 0) break;
    append_word(snapshot, start);
    append_word(snapshot, length);
    snapshot.resize(snapshot.size() + length);
    open.file.read(reinterpret_cast<std::byte*>(snapshot.data() + snapshot.size() - length), length, start);
  }
  return snapshot;
}

Handle reopen(const std::filesystem::path& path, std::string_view snapshot, hid_t access, const std::string& context) {
  std::map<Index, Index> structure;
  const File plain(path, O_RDWR);
  plain.resize(take_word(snapshot));
  while (!snapshot.empty()) {
    const Index start = take_word(snapshot);
    const Index length = take_word(snapshot);
    const std::string_view bytes = snapshot.substr(0, length);
    plain.write(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes), start);
    structure[start] = start + std::ssize(bytes);
    snapshot.remove_prefix(bytes.size());
  }
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, access), context);
  for (const auto& [start, end] : structure) driver_of(file, context).note_structure(start, end);
  return file;
}

}  // namespace slabflow::hdf5
