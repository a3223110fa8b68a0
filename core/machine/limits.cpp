#include "core/machine/limits.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "core/base/text.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

/// The folders of this process's cgroup and all above it, in version 2 and in this controller of version 1.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && std::ranges::count(split(fields[1], ','), controller) == 0))
      continue;
    folders.push_back(root / "sys/fs/cgroup" / fields[1]);
    for (const fs::path& name : fs::path(fields[2]).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

/// The positive numbers that a file begins with. `max` and -1 mean no limit.
std::vector<double> numbers_in(const fs::path& path) {
  std::ifstream file(path);
  std::vector<double> numbers;
  for (double number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

double number_in_environment(const std::string& name) {
  return std::strtod(environment(name).value_or("0").c_str(), nullptr);
}

/// The bytes on a line such as `MemAvailable: 12 kB`.
std::optional<double> bytes_in(const fs::path& path, const std::string& label) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (double kibibytes = 0; word == label && file >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

double available_memory(const fs::path& root) {
  if (const std::optional<double> bytes = bytes_in(root / "proc/meminfo", "MemAvailable:")) return *bytes;
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

std::optional<Index> soft_limit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return convert<Index>(uint64_t{limit.rlim_cur});
}

}  // namespace

std::vector<Index> allowed_cpus() {
  constexpr int most_cpus = 8192;
  std::vector<cpu_set_t> mask(most_cpus / CPU_SETSIZE);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  std::vector<Index> cpus;
  if (sched_getaffinity(0, bytes, mask.data()) != 0) return {0};
  for (int cpu = 0; cpu < most_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, bytes, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<double> cpu_quota(const fs::path& root) {
  double least = HUGE_VAL;
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    std::vector<double> quota = numbers_in(folder / "cpu.max");
    for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"})
      std::ranges::copy(numbers_in(folder / name), std::back_inserter(quota));
    if (quota.size() == 2) least = std::min(least, quota[0] / quota[1]);
  }
  return std::isfinite(least) ? std::optional(least) : std::nullopt;
}

Index node_memory(const fs::path& root) {
  double least = available_memory(root);
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      for (const double limit : numbers_in(folder / name)) least = std::min(least, limit);
    }
  }
  const double per_cpu = number_in_environment("SLURM_MEM_PER_CPU") * number_in_environment("SLURM_CPUS_ON_NODE");
  const double per_gpu = number_in_environment("SLURM_MEM_PER_GPU") * number_in_environment("SLURM_GPUS_ON_NODE");
  for (const double mebibytes : {number_in_environment("SLURM_MEM_PER_NODE"), per_cpu, per_gpu}) {
    if (mebibytes > 0) least = std::min(least, mebibytes * 0x1p20);
  }
  return static_cast<Index>(least);
}

std::optional<Index> address_room() {
  std::optional<Index> least;
  for (const auto& [resource, label] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    const std::optional<Index> limit = soft_limit(resource);
    if (!limit) continue;
    const Index room =
        std::max<Index>(*limit - static_cast<Index>(bytes_in("/proc/self/status", label).value_or(0)), 0);
    least = std::min(room, least.value_or(room));
  }
  return least;
}

Index addresses_of_a_thread() {
  constexpr Index glibc_arena_bytes = 64 << 20;
  pthread_attr_t defaults;
  size_t stack_bytes = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack_bytes);
  pthread_attr_destroy(&defaults);
  return static_cast<Index>(stack_bytes) + glibc_arena_bytes;
}

Index descriptor_limit() { return soft_limit(RLIMIT_NOFILE).value_or(highest<int>); }

// getrusage would also count what the process held before it became slabflow.
Index peak_resident_bytes() { return static_cast<Index>(bytes_in("/proc/self/status", "VmHWM:").value_or(0)); }

std::string cpu_name() {
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return {};
}

bool slurm_gave_gpus() {
  return number_in_environment("SLURM_GPUS_ON_NODE") > 0 || environment("SLURM_JOB_GPUS") ||
         environment("SLURM_STEP_GPUS");
}

}  // namespace slabflow
