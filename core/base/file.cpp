#include "core/base/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/base/error.hpp"

namespace slabflow {

File::File(const std::filesystem::path& path, int flags, std::string label)
    : label_(label.empty() ? path.string() : std::move(label)) {
  descriptor_ = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to("open");
}

File File::scratch(const std::filesystem::path& folder) {
  File file;
  file.label_ = "a scratch file in " + folder.string();
  make_folders(folder);
  std::string name = folder / ".slabflow-scratch-XXXXXX";
  file.descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
  if (file.descriptor_ < 0) file.fail_to("create");
  ::unlink(name.c_str());
  return file;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), label_(std::move(other.label_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(label_, other.label_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::fail_to(const char* action) const {
  fail("cannot {} {}: {}", action, label_, std::generic_category().message(errno));
}

Index File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_to("read");
  return status.st_size;
}

void File::read(std::byte* to, Index bytes, Index offset) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t got = ::pread(descriptor_, to + done, bytes - done, offset + done);
    if (got == 0) fail("cannot read {}: it ends at byte {}, before its data does", label_, offset + done);
    if (got < 0 && errno != EINTR) fail_to("read");
    done += std::max<ssize_t>(got, 0);
  }
}

std::string File::head(Index bytes) const {
  std::string text(std::min(bytes, size()), '\0');
  read(reinterpret_cast<std::byte*>(text.data()), std::ssize(text), 0);
  return text;
}

void File::write(const std::byte* from, Index bytes, Index offset) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t put = ::pwrite(descriptor_, from + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_to("write");
    done += std::max<ssize_t>(put, 0);
  }
}

void File::resize(Index bytes) const {
  if (size() != bytes && ::ftruncate(descriptor_, bytes) != 0) fail_to("write");
}

void File::reserve(Index offset, Index bytes) const {
  while (bytes > 0 && ::fallocate(descriptor_, 0, offset, bytes) != 0) {
    if (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL) return;
    if (errno != EINTR) fail_to("make room for");
  }
}

void File::start_sync(Index offset, Index bytes) const {
  ::sync_file_range(descriptor_, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

void File::sync() const {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to("write");
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail_to("write");
}

HeldFile::HeldFile(File file) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) == 0) inode_ = status.st_ino;
  // A mapping keeps the file open after its descriptor is closed.
  void* mapping = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.descriptor(), 0);
  if (mapping == MAP_FAILED) {
    hold_ = std::make_shared<File>(std::move(file));
  } else {
    hold_ = {mapping, [](void* held) { ::munmap(held, 1); }};
  }
}

bool HeldFile::is_at(const std::filesystem::path& path) const {
  struct stat named {};
  return ::stat(path.c_str(), &named) == 0 && named.st_ino == inode_;
}

void forget_absence(const std::filesystem::path& path) {
  if (::access(path.c_str(), F_OK) == 0) return;
  // An attempt to create a name always goes to the server.
  std::filesystem::path above;
  for (const std::filesystem::path& name : path) {
    above /= name;
    if (::mkdir(above.c_str(), 0777) == 0) return static_cast<void>(::rmdir(above.c_str()));
  }
}

void make_folders(const std::filesystem::path& folder) {
  std::filesystem::path above;
  for (const std::filesystem::path& name : folder) ::mkdir((above /= name).c_str(), 0777);
}

Index free_bytes_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::path nearest = std::filesystem::absolute(folder, error);
  while (nearest.has_relative_path() && !std::filesystem::exists(nearest, error)) nearest = nearest.parent_path();
  const std::uintmax_t bytes = std::filesystem::space(nearest, error).available;
  return error || ::access(nearest.c_str(), W_OK) != 0 ? 0 : convert<Index>(uint64_t{bytes});
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const File file(path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes), 0);
  file.sync();
}

}  // namespace slabflow
