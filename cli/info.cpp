// slabflow info
#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cli/mpi_session.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/device/cuda.hpp"
#include "core/machine/placement.hpp"
#include "io/formats.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow::cli {

namespace {

/// Such as `0-3,8`.
std::string as_ranges(const std::vector<Index>& numbers) {
  std::string text;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}{}", first > 0 ? "," : "", numbers[first],
                        last > first ? fmt::format("-{}", numbers[last]) : "");
  }
  return text;
}

/// Where CUDA finds no GPU, those that the launcher has named stand in, so that a placement can be tried without any.
std::vector<std::string> visible_gpus() {
  std::vector<std::string> names;
  for (const GpuInfo& gpu : survey_gpus().usable)
    names.push_back(fmt::format("{} {}", gpu.name, gpu.uuid.substr(0, 8)));
  const std::optional<std::string> named = names.empty() ? environment("CUDA_VISIBLE_DEVICES") : std::nullopt;
  for (const std::string& name : named ? split(*named, ',') : std::vector<std::string>{})
    names.push_back(name + " (not usable)");
  return names;
}

void print_placement(const Placement& placement) {
  std::vector<std::vector<std::string>> rows{{"rank", "host", "cores", "GPU"}};
  for (const Placement::Rank& rank : placement.ranks)
    rows.push_back({std::to_string(rows.size() - 1), rank.host, as_ranges(rank.cpus),
                    rank.gpu < 0 ? "none" : rank.visible_gpus[rank.gpu]});
  fmt::print("\n{}", table_of(rows));
  std::fflush(stdout);
  for (const std::string& warning : placement.warnings()) say("warning: {}\n", warning);
}

void print_build() {
  const auto line = [](const std::string& name, const std::string& text) { fmt::print("{:<10}{}\n", name, text); };
  line("slabflow", version);
  line("MPI", excerpt(split(split(Communicator::library_version(), '\n')[0], ',')[0]));
  for (const auto& [name, library_version] : FileFormats::libraries()) line(name, library_version);
  line("CUDA", cuda_version().empty() ? "not built" : cuda_version());

  const Resources resources = estimate_resources(1, {});
  line("CPU", fmt::format("{}, {} vectors, default --memory {}", counted(resources.threads, "thread"),
                          has_wide_vectors() ? "AVX2" : "128-bit", describe_bytes(resources.host_bytes)));
  const GpuSurvey survey = survey_gpus();
  if (survey.usable.empty()) line("GPU", "none: " + survey.why_none);
  for (const GpuInfo& gpu : survey.usable) {
    line(fmt::format("GPU {}", gpu.ordinal),
         fmt::format("{}, sm_{}, {}", gpu.name, gpu.capability, describe_bytes(gpu.bytes)));
  }
  const Registry registry(built_in_plugins());
  for (const LoadedPlugin& plugin : registry.plugins()) {
    line("plugin", fmt::format("{} ({}): {}", plugin.name, plugin.path.string(), fmt::join(plugin.operations, ", ")));
  }
}

}  // namespace

int info() {
  if (!launcher_rank()) {
    print_build();
    return done;
  }
  const MpiSession session;
  const Communicator comm(MPI_COMM_WORLD);
  std::vector<std::string> addresses;
  for (const GpuInfo& gpu : survey_gpus().usable) addresses.push_back(gpu.pci_address);
  const Placement placement(comm, visible_gpus(), addresses);
  if (comm.rank() != 0) return done;
  print_build();
  print_placement(placement);
  return done;
}

}  // namespace slabflow::cli
