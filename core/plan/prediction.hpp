// Predicts how long a plan takes on a machine. It is a model, and no measurement.
#pragma once

#include "core/plan/machine_model.hpp"
#include "core/plan/plan.hpp"

namespace slabflow {

struct PassTime {
  double seconds_each = 0;
  double runs = 1;  ///< if every loop takes its most rounds
  /// What takes longest: kernels, memory, launches, bus, copying, decoding, encoding, disk or network.
  const char* bound = "";

  double seconds() const { return seconds_each * runs; }
};

struct Prediction {
  std::vector<PassTime> passes;  ///< in the plan's order
  double seconds = 0;
  /// A loop may end before its most rounds, so the time may be less.
  bool is_at_most = false;
};

/// The kernels are taken to be in their cache, and the inputs not to be.
Prediction predict(const Graph& graph, const Plan& plan, const MachineModel& machine);

/// The elements of its inputs that one element of a kernel's result, or of a reduction's input, reads.
double taps_of(const Node& node);

}  // namespace slabflow
