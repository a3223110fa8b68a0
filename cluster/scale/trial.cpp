#include "cluster/scale/trial.hpp"

#include "core/base/text.hpp"

namespace slabflow::cluster {

nlohmann::json run_trial(const Launcher& launcher, int ranks, Words command, const std::filesystem::path& outputs) {
  command.insert(command.end(), {"--json", "--quiet", "--checkpoint-every=0", "--output-dir", outputs});
  const Finished run = launcher.run(ranks, command);
  std::error_code ignored;
  std::filesystem::remove_all(outputs, ignored);
  // A launcher may have printed something of its own.
  const size_t start = std::min(run.output.find("{\"results\""), run.output.size());
  auto report = nlohmann::json::parse(run.output.substr(start, run.output.find('\n', start) - start), nullptr, false);
  if (run.status != 0 || !report.is_object())
    fail("the run on {} ended with status {}:\n{}", counted(ranks, "rank"), run.status, trimmed(run.errors));
  if (report["ranks"] != ranks)
    fail("{} were started, but each ran alone: the launcher is not that of slabflow's MPI", counted(ranks, "rank"));
  return report;
}

Words differences_between(const nlohmann::json& first, const nlohmann::json& other) {
  Words names;
  for (const char* kind : {"results", "checksums"}) {
    for (const auto& entry : first[kind].items()) {
      if (other[kind][entry.key()] != entry.value() && std::ranges::count(names, entry.key()) == 0)
        names.push_back(entry.key());
    }
  }
  return names;
}

}  // namespace slabflow::cluster
