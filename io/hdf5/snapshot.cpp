#include "io/hdf5/snapshot.hpp"

#include <fcntl.h>

#include "io/hdf5/driver.hpp"

namespace slabflow::hdf5 {
namespace {

void append_word(std::string& bytes, Index word) { bytes.append(reinterpret_cast<const char*>(&word), sizeof(word)); }

Index take_word(std::string_view& bytes) {
  Index word = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof(word)));
  return word;
}

}  // namespace

std::string snapshot_of(hid_t file, const std::string& context) {
  check(H5Fflush(file, H5F_SCOPE_LOCAL), context);
  const DriverFile& open = driver_of(file, context);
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

std::map<Index, Index> restore(const std::filesystem::path& path, std::string_view snapshot) {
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
  return structure;
}

Handle reopen(const std::filesystem::path& path, const std::map<Index, Index>& structure, hid_t access,
              const std::string& context) {
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, access), context);
  for (const auto& [start, end] : structure) driver_of(file, context).note_structure(start, end);
  return file;
}

}  // namespace slabflow::hdf5
