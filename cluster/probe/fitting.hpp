// Fits a model to a machine. Each rate has a job that it dominates, and is set so that the prediction for that job is
// the time that the job takes. So a rate also makes up for what the model leaves out.
#pragma once

#include "cluster/probe/bench.hpp"
#include "core/plan/machine_model.hpp"

namespace slabflow::cluster {

/// Collective. Each job grows until it takes about `seconds_each`. `on_fitted` gets a line for each rate.
MachineModel fit_machine(const Bench& bench, double seconds_each,
                         const std::function<void(const std::string&)>& on_fitted);

}  // namespace slabflow::cluster
