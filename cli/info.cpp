// slabflow info
#include "cli/commands.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/device/cuda.hpp"
#include "io/formats.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow::cli {

int info() {
  const auto line = [](const std::string& name, const std::string& text) { fmt::print("{:<10}{}\n", name, text); };
  line("slabflow", version);
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> mpi{};
  int length = 0;
  MPI_Get_library_version(mpi.data(), &length);
  line("MPI", split(split(mpi.data(), '\n')[0], ',')[0]);
  for (const auto& [name, library_version] : FileFormats::libraries()) line(name, library_version);
  line("CUDA", cuda_version().empty() ? "not built" : cuda_version());

  const Resources resources = estimate_resources(1, {});
  line("CPU",
       fmt::format("{}, {} vectors, default --memory {}", counted(resources.threads, "thread"),
                   has_wide_vectors() ? "AVX2" : "128-bit", describe_bytes(static_cast<double>(resources.host_bytes))));
  const GpuSurvey survey = survey_gpus();
  if (survey.usable.empty()) line("GPU", "none: " + survey.why_none);
  for (const GpuInfo& gpu : survey.usable) {
    line(fmt::format("GPU {}", gpu.ordinal),
         fmt::format("{}, sm_{}, {}", gpu.name, gpu.capability, describe_bytes(static_cast<double>(gpu.bytes))));
  }
  const Registry registry(built_in_plugins());
  for (const LoadedPlugin& plugin : registry.plugins()) {
    line("plugin", fmt::format("{} ({}): {}", plugin.name, plugin.path.string(), fmt::join(plugin.operations, ", ")));
  }
  return done;
}

}  // namespace slabflow::cli
