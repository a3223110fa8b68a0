#include "core/checkpoint/stamps.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

namespace slabflow {
namespace {

namespace fs = std::filesystem;
constexpr const char* attribute = "user.slabflow.stamp";

}  // namespace

void put_stamp(const fs::path& file, const fs::path& destination, Stamp stamp) {
  stamp.file = fingerprint_of(file);
  const std::string bytes = encode(stamp);
  if (setxattr(file.c_str(), attribute, bytes.data(), bytes.size(), 0) == 0) return File(file, O_RDONLY).sync();
  write_file(hidden_beside(destination, "stamp"), bytes);
}

std::optional<Stamp> stamp_on(const fs::path& file, const fs::path& destination) {
  std::string bytes(XATTR_SIZE_MAX, '\0');
  bytes.resize(std::max<ssize_t>(getxattr(file.c_str(), attribute, bytes.data(), bytes.size()), 0));
  try {
    if (bytes.empty()) bytes = File(hidden_beside(destination, "stamp"), O_RDONLY).head(highest<Index>);
    Stamp stamp = decode_stamp(bytes);
    if (stamp.file == fingerprint_of(file)) return stamp;
  } catch (const std::runtime_error&) {
    // Then nothing vouches for the file.
  }
  return std::nullopt;
}

}  // namespace slabflow
