#pragma once

#include "core/comm/sink.hpp"

namespace slabflow::cli {

/// Starts MPI, runs a command on every rank, and reports its failure once. Gives the exit status.
int on_all_ranks(const std::function<void(const Communicator&, const Formats&)>& command);

}  // namespace slabflow::cli
