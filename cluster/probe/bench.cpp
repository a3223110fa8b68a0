#include "cluster/probe/bench.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/comm/rank_team.hpp"
#include "core/device/cpu.hpp"

namespace slabflow::cluster {

namespace fs = std::filesystem;

Bench::Bench(const Communicator& comm, const Machine& machine, const Formats& formats, Registry registry,
             const fs::path& folder)
    : comm_(comm), machine_(machine), formats_(formats), registry_(std::move(registry)) {
  std::string name = folder / ".slabflow-probe-XXXXXX";
  comm.on_first_rank([&] {
    if (mkdtemp(name.data()) == nullptr)
      refuse({folder}, "cannot write in this folder: {}", std::generic_category().message(errno));
  });
  folder_ = comm.broadcast(name);
}

Bench::~Bench() {
  std::error_code ignored;
  if (comm_.rank() == 0) fs::remove_all(folder_, ignored);
}

Bench::Outcome Bench::run(const std::string& text, Index n, const Setup& setup) const {
  const Communicator alone;
  const Communicator& ranks = setup.together ? comm_ : alone;
  Machine machine = machine_;
  Resources& resources = machine.resources;
  if (setup.on_cpu) std::tie(machine.device, resources.on_gpu) = std::pair(std::make_shared<CpuDevice>(), false);
  if (!setup.together) resources.ranks = resources.ranks_per_node = 1;
  resources.device_messages = resources.device_messages && setup.together && !setup.on_cpu;
  resources.fuses = setup.fuses;
  resources.device_bytes = setup.device_bytes.value_or(resources.device_bytes);
  resources.host_bytes = setup.host_bytes.value_or(resources.host_bytes);
  resources.threads = setup.threads.value_or(resources.threads);
  const RunOptions options{.scratch = folder_, .force = true, .checkpoints = {.seconds = 0}};
  Outcome outcome;
  StickyError error;
  error.attempt([&] {
    ranks.together([&] {
      const RankTeam team(ranks);
      const Job job = parse_job(fmt::format("params: {{n: {}, ranks: {}, folder: .}}\n{}", n, ranks.size(), text),
                                "probe", {"folder=" + folder_.string()});
      outcome.job = std::make_unique<CheckedJob>(job, registry_, formats_, team);
    });
    outcome.plan = plan_run(*outcome.job, ranks, machine, options);
    outcome.report = run_job(*outcome.job, outcome.plan, ranks, machine, options);
  });
  comm_.agree(error.error());
  constexpr double ticks_per_second = 1e9;
  const auto ticks = static_cast<Index>(outcome.report.seconds * ticks_per_second);
  outcome.report.seconds = static_cast<double>(comm_.all_reduce(ticks, Combine::max)) / ticks_per_second;
  return outcome;
}

void Bench::forget_files() const {
  comm_.together([&] {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_))
      posix_fadvise(File(entry.path(), O_RDONLY).descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  });
}

void Bench::remove_files() const {
  comm_.barrier();
  comm_.on_first_rank([&] {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) fs::remove_all(entry.path());
  });
}

}  // namespace slabflow::cluster
