#include "core/machine/machine.hpp"

#include <set>

#include "core/base/text.hpp"
#include "core/device/cpu.hpp"
#include "core/machine/device_messages.hpp"
#include "core/machine/limits.hpp"
#include "core/machine/placement.hpp"
#include "core/machine/topology.hpp"

namespace slabflow {
namespace {

/// What a rank needs beside its buffers: code, MPI and HDF5, and on a GPU the CUDA context and NVRTC.
constexpr Index cpu_overhead = Index{100} << 20;
constexpr Index gpu_host_overhead = Index{600} << 20;
constexpr Index least_default_memory = Index{16} << 20;

/// Half is left to the page cache, which is what makes reading and writing fast.
Index default_host_bytes(Index node_bytes, int sharing, Index overhead) {
  return std::max((node_bytes / sharing - overhead) / 2, least_default_memory);
}

int default_threads(Index own_cpus, Index node_cpus, int sharing) {
  const double shared = std::min(static_cast<double>(node_cpus), std::ceil(cpu_quota().value_or(HUGE_VAL)));
  const Index with_addresses = address_room().value_or(highest<Index>) / 2 / addresses_of_a_thread();
  return static_cast<int>(
      std::clamp<Index>(std::min(static_cast<Index>(shared) / sharing, with_addresses), 1, own_cpus));
}

/// Sets what a rank has of its node's memory, and of the addresses that its threads leave.
void share_memory(int sharing, const MachineOptions& options, Resources& resources) {
  const Index room = address_room().value_or(highest<Index>);
  const Index for_buffers = std::max((room - resources.threads * addresses_of_a_thread()) / 2, least_default_memory);
  resources.rank_bytes = std::max(std::min(node_memory() / sharing, room), options.memory.value_or(0));
  resources.host_bytes = options.memory.value_or(
      std::min(default_host_bytes(node_memory(), sharing, overhead_bytes(resources.on_gpu)), for_buffers));
  // CUDA takes addresses for the GPU's memory too.
  resources.device_bytes = std::min(resources.device_bytes, options.memory.value_or(for_buffers));
}

int ranks_beside(const Placement& placement, int rank) {
  return static_cast<int>(std::ranges::count(placement.ranks, placement.ranks[rank].node, &Placement::Rank::node));
}

int threads_of(const Placement& placement, int rank) {
  std::set<Index> all;
  for (const Placement::Rank& other : placement.ranks) {
    if (other.node == placement.ranks[rank].node) all.insert(other.cpus.begin(), other.cpus.end());
  }
  return default_threads(std::ssize(placement.ranks[rank].cpus), std::ssize(all), ranks_beside(placement, rank));
}

/// Why the CPU is to be used; nothing if every rank has a GPU.
std::optional<std::string> reason_for_cpu(const Communicator& comm, const MachineOptions& options,
                                          const GpuSurvey& survey) {
  try {
    comm.together([&] {
      if (survey.usable.empty()) fail("{}", survey.why_none);
    });
    return std::nullopt;
  } catch (const AgreedError& none) {
    const bool in_allocation = environment("SLURM_JOB_ID").has_value();
    const bool allocated =
        comm.all_reduce(slurm_gave_gpus() || (options.expects_gpus && in_allocation) ? 1 : 0, Combine::max) == 1;
    if (options.backend == Backend::cuda)
      throw AgreedError(fmt::format("--backend cuda: no GPU is usable: {}", none.what()), ErrorKind::mistake);
    if (!allocated) return none.what();
    throw AgreedError(
        fmt::format("this job asked Slurm for GPUs, but none is usable: {}; --backend cpu runs without", none.what()),
        ErrorKind::mistake);
  }
}

void claim_gpu(const Communicator& comm, const Placement& placement, const GpuSurvey& survey, const DeviceOpener& open,
               Machine& machine) {
  const GpuInfo& gpu = survey.usable[placement.ranks[comm.rank()].gpu];
  machine.gpu = gpu.ordinal;
  machine.gpus = placement.gpu_count();
  comm.together([&] { machine.device = open(&gpu); });
  const int sharing = placement.sharers_of(comm.rank());
  // Room is left for kernels' code and the runtime's own pools.
  comm.together([&] {
    machine.resources.device_bytes =
        std::max<Index>(machine.device->free_bytes() / sharing / 8 * 7 - (256 << 20), least_default_memory);
  });
  const bool claimed = environment("SLABFLOW_CUDA_AWARE") != "0" && Communicator::claims_cuda_support();
  if (comm.size() > 1 && comm.all_reduce(claimed ? 1 : 0, Combine::min) == 1) {
    machine.resources.device_messages = can_send_device_memory(comm, *machine.device);
    machine.notices.emplace_back(
        machine.resources.device_messages
            ? "MPI is CUDA-aware, so halos go straight from the GPU"
            : "MPI was built for CUDA, but a trial did not carry the GPU's memory, so halos go through the host");
  }
  machine.shares_gpus = placement.most_on_one_gpu() > 1;
  if (machine.shares_gpus) {
    machine.notices.push_back(
        fmt::format("there are fewer GPUs than ranks: up to {} ranks share one", placement.most_on_one_gpu()));
  }
}

}  // namespace

Backend parse_backend(const std::string& name) {
  return static_cast<Backend>(position_among(backend_names, name, "back end"));
}

const std::string& backend_name(bool on_gpu) {
  return backend_names[static_cast<size_t>(on_gpu ? Backend::cuda : Backend::cpu)];
}

void agree_on_backend(const Communicator& comm, MachineOptions& wishes) {
  if (!comm.all_have(static_cast<uint64_t>(wishes.backend)))
    throw AgreedError("the ranks ask for different back ends", ErrorKind::mistake);
  if (comm.all_reduce(wishes.gpu ? 1 : 0, Combine::max) == 1) wishes.backend = Backend::cuda;
}

std::shared_ptr<Device> open_device(const GpuInfo* gpu) {
  if (gpu != nullptr) return open_gpu(*gpu);
  return std::make_shared<CpuDevice>();
}

Machine claim_machine(const Communicator& comm, const MachineOptions& options, const DeviceOpener& open) {
  GpuSurvey survey = options.backend == Backend::cpu ? GpuSurvey{} : survey_gpus();
  if (options.gpu) std::erase_if(survey.usable, [&](const GpuInfo& gpu) { return gpu.ordinal != options.gpu; });
  std::vector<std::string> gpus;
  std::vector<std::string> addresses;
  for (const GpuInfo& gpu : survey.usable) {
    gpus.push_back(gpu.uuid);
    addresses.push_back(gpu.pci_address);
  }
  const Placement placement(comm, gpus, comm.size() > 1 ? addresses : std::vector<std::string>{});
  Machine machine{open(nullptr), {comm.size()}};
  Resources& resources = machine.resources;
  resources.ranks_per_node = placement.ranks_per_node();
  resources.threads =
      static_cast<int>(comm.all_reduce(options.threads.value_or(threads_of(placement, comm.rank())), Combine::min));
  machine.nodes = placement.node_count();
  std::optional<std::string> why_cpu = "--backend cpu";
  if (options.backend != Backend::cpu) {
    why_cpu = reason_for_cpu(comm, options, survey);
    const std::vector<Index> cpus = placement.cpus_to_stay_on(comm.rank(), resources.threads);
    if (!why_cpu && options.may_bind && !cpus.empty()) bind_process(cpus);
    if (!why_cpu) claim_gpu(comm, placement, survey, open, machine);
  }
  resources.on_gpu = !why_cpu;
  share_memory(ranks_beside(placement, comm.rank()), options, resources);
  std::array<Index, 3> least{resources.rank_bytes, resources.host_bytes, resources.device_bytes};
  comm.all_reduce(least, Combine::min);
  resources.rank_bytes = least[0];
  resources.host_bytes = least[1];
  resources.device_bytes = least[2];
  machine.shares_cores = placement.shares_cores(resources.threads);
  const std::string why_gpu = options.backend == Backend::cuda ? "--backend cuda" : "every rank has a GPU";
  machine.notices.insert(
      machine.notices.begin(),
      fmt::format("running on {} ({}): {}, {} each", resources.on_gpu ? "cuda, " + machine.device->name() : "cpu",
                  why_cpu.value_or(why_gpu), counted(comm.size(), "rank"), counted(resources.threads, "thread")));
  return machine;
}

Index host_bytes_within(Index rank_bytes, bool on_gpu) {
  return default_host_bytes(rank_bytes, 1, overhead_bytes(on_gpu));
}

Index overhead_bytes(bool on_gpu) { return on_gpu ? gpu_host_overhead : cpu_overhead; }

Resources estimate_resources(int ranks, const MachineOptions& options) {
  const Index cpus = std::ssize(allowed_cpus());
  // More ranks than CPUs are taken to be spread over nodes like this one.
  const auto sharing = static_cast<int>(std::min<Index>(ranks, cpus));
  Resources resources{ranks, options.threads.value_or(default_threads(cpus, cpus, sharing))};
  resources.on_gpu = options.backend == Backend::cuda;
  share_memory(sharing, options, resources);
  resources.device_bytes = resources.host_bytes;
  return resources;
}

}  // namespace slabflow
