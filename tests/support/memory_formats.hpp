#pragma once

#include <map>

#include "core/comm/sink.hpp"

namespace slabflow::test {

using Arrays = std::map<std::string, HostArray>;

/// Inputs and outputs in memory. An input's file name is its key, and every rank gets every saved array whole.
class MemoryFormats : public Formats {
 public:
  MemoryFormats(const Arrays& inputs, Arrays& saved) : inputs_(inputs), saved_(saved) {}

  std::shared_ptr<Source> open(const InputAddress& address, const Team& team) const override;
  void lay_out(OutputSpec& /*output*/) const override {}
  std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) const override;

 private:
  const Arrays& inputs_;
  Arrays& saved_;
};

}  // namespace slabflow::test
