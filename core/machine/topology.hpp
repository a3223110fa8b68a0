// Finds the cores that lie near a GPU. A build without hwloc finds none.
#pragma once

#include <string>
#include <vector>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// For each PCI address, such as 0000:3b:00.0, the CPUs of the socket or the NUMA domain that the device hangs on. A
/// list is empty where that is not known, or where the machine has only one such domain.
std::vector<std::vector<Index>> cpus_near(const std::vector<std::string>& pci_addresses);

/// Keeps all threads of this process on these CPUs. The memory that they touch or pin from now on is then near them.
void bind_process(const std::vector<Index>& cpus);

}  // namespace slabflow
