#include "io/provenance.hpp"

#include <fmt/chrono.h>
#include <sys/stat.h>

#include "core/base/version.hpp"

namespace slabflow {
namespace {

using Json = nlohmann::json;

Json record_of(const Provenance::Input& input) {
  Json record{{"dtype", name_of(input.dtype)}, {"shape", std::vector(input.shape.begin(), input.shape.end())}};
  // An input without files is in a calling program's memory.
  if (input.files.empty()) return record;
  Index bytes = 0;
  std::time_t latest = 0;
  for (const std::filesystem::path& file : input.files) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0) continue;
    bytes += status.st_size;
    latest = std::max(latest, status.st_mtime);
  }
  record.update({{"file", std::filesystem::absolute(input.files[0]).lexically_normal().string()},
                 {"dataset", input.dataset},
                 {"bytes", bytes},
                 {"modified", fmt::format("{:%FT%TZ}", fmt::gmtime(latest))}});
  return record;
}

}  // namespace

Json record_of(const Provenance& provenance) {
  Json record{{"job", provenance.job},     {"version", std::string(version)}, {"backend", provenance.backend},
              {"ranks", provenance.ranks}, {"params", Json::object()},        {"inputs", Json::object()},
              {"seconds", Json::object()}};
  for (const auto& [name, value] : provenance.params) record["params"][name] = value;
  for (const auto& [name, value] : provenance.seconds) record["seconds"][name] = value;
  for (const Provenance::Input& input : provenance.inputs) record["inputs"][input.name] = record_of(input);
  return record;
}

}  // namespace slabflow
