// The arrays that a caller binds to a job: each rank's description, checked, and then those of all ranks together.
#pragma once

#include <map>

#include "core/comm/sink.hpp"
#include "core/data/caller_array.hpp"
#include "core/job/job.hpp"
#include "slabflow/plugin.hpp"
#include "slabflow/slabflow.h"

namespace slabflow::library {

/// As the caller gave it. A null pointer is a block of size 0.
struct Binding {
  Block block{};
  slabflow_memory memory = SLABFLOW_HOST_MEMORY;
};
using Bindings = std::map<std::string, Binding>;

/// Collective. Inputs must be covered exactly once. Throws AgreedError.
CallerArrays gather_bindings(const Communicator& comm, const Bindings& bindings, bool are_inputs);

/// File formats, and beside them the inputs that are bound.
class BoundFormats : public Formats {
 public:
  BoundFormats(const Formats& files, const CallerArrays& inputs) : files_(files), inputs_(inputs) {}

  /// Has the job read the bound inputs.
  void redirect_inputs(Job& job) const;

  std::shared_ptr<Source> open(const InputAddress& address, const Team& team) const override;
  void lay_out(OutputSpec& output) const override { files_.lay_out(output); }
  std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) const override {
    return files_.create(output, context);
  }

 private:
  const Formats& files_;
  const CallerArrays& inputs_;
};

}  // namespace slabflow::library
