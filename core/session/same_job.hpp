// Sees to it that all ranks run one job.
#pragma once

#include "core/comm/communicator.hpp"
#include "core/plan/plan.hpp"

namespace slabflow {

/// Collective: one rank reads the file for all. Throws AgreedError.
std::string read_job_text(const Communicator& comm, const std::filesystem::path& path);

/// Collective. Ranks that see different jobs would wait for one another for ever, or mix their results. Only the paths
/// of inputs may differ. Throws AgreedError.
void check_ranks_agree(const Communicator& comm, const Graph& graph, const Plan& plan);

}  // namespace slabflow
