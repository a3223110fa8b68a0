#include "io/provenance.hpp"

#include <fmt/chrono.h>
#include <sys/stat.h>

namespace slabflow {

InputFiles::InputFiles(const Provenance::Input& input)
    : first(std::filesystem::absolute(input.files.at(0)).lexically_normal()) {
  std::time_t latest = 0;
  for (const std::filesystem::path& file : input.files) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0) continue;
    bytes += status.st_size;
    latest = std::max(latest, status.st_mtime);
  }
  modified = fmt::format("{:%FT%TZ}", fmt::gmtime(latest));
}

}  // namespace slabflow
