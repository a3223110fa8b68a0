#include "core/publish/work_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "core/base/error.hpp"
#include "core/base/hash.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// A file system that has no locks lets everyone have them.
bool try_lock(const File& file, int kind) {
  return flock(file.descriptor(), kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

}  // namespace

WorkFolder::WorkFolder(fs::path path, const std::string& owner) : path_(std::move(path)) {
  // The ranks of a run that was killed may take a moment to go.
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (true) {
    std::error_code error;
    fs::create_directories(path_, error);
    if (error) refuse({}, "cannot write in {}: {}", path_.parent_path().string(), error.message());
    File lock(path_ / lock_name, O_RDWR | O_CREAT, owner);
    if (try_lock(lock, LOCK_EX) && lock_.emplace(std::move(lock)).is_at(path_ / lock_name)) break;
    lock_.reset();
    if (std::chrono::steady_clock::now() > deadline) refuse({}, "another job is writing {}", owner);
    std::this_thread::sleep_for(50ms);
  }
  kept_ = std::distance(fs::directory_iterator(path_), {}) > 1;
}

WorkFolder::~WorkFolder() {
  if (kept_) return;
  clear_but({});
  unlink((path_ / lock_name).c_str());
  // NFS keeps a file that is still open, under another name.
  lock_.reset();
  rmdir(path_.c_str());
}

void WorkFolder::clear_but(const std::vector<std::string>& names) const {
  std::error_code ignored;
  // The record goes first, so that it never names what is gone.
  if (std::ranges::count(names, record_name) == 0) fs::remove(path_ / record_name, ignored);
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, ignored)) {
    const std::string name = entry.path().filename();
    if (name != lock_name && std::ranges::find(names, name) == names.end()) fs::remove_all(entry.path(), ignored);
  }
}

bool WorkFolder::is_held(const fs::path& path) {
  return access((path / lock_name).c_str(), R_OK) == 0 && !try_lock(File(path / lock_name, O_RDONLY), LOCK_SH);
}

fs::path hidden_beside(const fs::path& file, std::string_view ending) {
  constexpr size_t longest_name = 200;
  std::string name = file.filename();
  if (name.size() > longest_name) name = fmt::format("{}{:016x}", name.substr(0, longest_name), hash_of(name));
  return file.parent_path() / fmt::format(".{}.{}", name, ending);
}

}  // namespace slabflow
