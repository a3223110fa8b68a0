#include "core/checkpoint/identity.hpp"

#include <sys/stat.h>

#include "core/base/error.hpp"
#include "core/base/hash.hpp"

namespace slabflow {

uint64_t fingerprint_of(const std::filesystem::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return 0;
  return hash_of(fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

std::optional<std::string> Identity::change_since(const Identity& earlier) const {
  if (job != earlier.job) return "the job or its params have changed";
  for (const auto& [owner, fingerprint] : files) {
    const auto before = earlier.files.find(owner);
    if (before == earlier.files.end() || before->second != fingerprint) return owner + " has changed";
  }
  if (backend.empty() || backend == earlier.backend) return std::nullopt;
  return fmt::format("the back end has changed from {} to {}", earlier.backend, backend);
}

}  // namespace slabflow
