// The model of a machine as JSON.
#pragma once

#include "core/machine/machine.hpp"
#include "core/plan/machine_model.hpp"

namespace slabflow::cluster {

/// `name` is that of a file or of a built-in model. If it is empty, SLABFLOW_MACHINE gives it, or else it is the
/// built-in one for this back end. Throws UserError.
MachineModel read_machine(const std::string& name, bool on_gpu);
std::string as_json(const MachineModel& machine);

/// What a rank would get there, as far as the wishes leave it open. Throws UserError if they ask for another back end.
Resources resources_on(const MachineModel& machine, int ranks, const MachineOptions& wishes);

/// A rate by the name that it has in the file, or null.
double* rate_named(MachineModel& machine, std::string_view name);

/// Such as `2.5 s` or `3 h 20 min`.
std::string describe_seconds(double seconds);

}  // namespace slabflow::cluster
