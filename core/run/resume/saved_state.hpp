// The arrays of a loop's state in a checkpoint: each rank writes its part to a file, and reads from those it overlaps.
#pragma once

#include "core/run/resume/record.hpp"

namespace slabflow {

struct RunState;

/// Collective. Files are named `name`, a dash and the rank.
LoopProgress::State save_store(RunState& state, int store, const std::filesystem::path& folder,
                               const std::string& name);
/// Collective.
void restore_store(RunState& state, int store, const std::filesystem::path& folder, const LoopProgress::State& saved);

}  // namespace slabflow
