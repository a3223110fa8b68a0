#include "core/machine/topology.hpp"

#ifdef SLABFLOW_WITH_HWLOC
#include <hwloc.h>

#include <memory>

namespace slabflow {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

/// Gives null if hwloc cannot load the topology.
Topology load_topology(bool with_devices) {
  hwloc_topology_t fresh = nullptr;
  Topology topology(hwloc_topology_init(&fresh) == 0 ? fresh : nullptr, hwloc_topology_destroy);
  if (!topology) return topology;
  // The plugins for OpenCL, CUDA and X11 would start their drivers, and tell nothing that is needed here.
  for (const char* component : {"opencl", "cuda", "nvml", "gl"})
    hwloc_topology_set_components(fresh, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  // The cores near a GPU must show even where a cgroup keeps this rank off all of them.
  hwloc_topology_set_flags(fresh, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (with_devices) hwloc_topology_set_type_filter(fresh, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (hwloc_topology_load(fresh) != 0) topology.reset();
  return topology;
}

}  // namespace

std::vector<std::vector<Index>> cpus_near(const std::vector<std::string>& pci_addresses) {
  std::vector<std::vector<Index>> all(pci_addresses.size());
  // Listing the devices is slow, and tells nothing where all cores are equally near.
  if (const Topology plain = load_topology(false);
      !plain || hwloc_get_nbobjs_by_type(plain.get(), HWLOC_OBJ_NUMANODE) < 2)
    return all;
  const Topology topology = load_topology(true);
  for (size_t i = 0; topology && i < all.size(); ++i) {
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology.get(), pci_addresses[i].c_str());
    if (device == nullptr) continue;
    hwloc_const_cpuset_t near = hwloc_get_non_io_ancestor_obj(topology.get(), device)->cpuset;
    for (int cpu = hwloc_bitmap_first(near); cpu >= 0; cpu = hwloc_bitmap_next(near, cpu)) all[i].push_back(cpu);
  }
  return all;
}

void bind_process(const std::vector<Index>& cpus) {
  const Topology topology = load_topology(false);
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const Index cpu : cpus) hwloc_bitmap_set(set.get(), static_cast<unsigned>(cpu));
  // A run is right wherever its threads are, so a refusal is no error.
  if (topology) hwloc_set_cpubind(topology.get(), set.get(), HWLOC_CPUBIND_PROCESS);
}

}  // namespace slabflow
#else
namespace slabflow {

std::vector<std::vector<Index>> cpus_near(const std::vector<std::string>& pci_addresses) {
  return std::vector<std::vector<Index>>(pci_addresses.size());
}

void bind_process(const std::vector<Index>& /*cpus*/) {}

}  // namespace slabflow
#endif
