#pragma once

#include "core/run/sink.hpp"

namespace slabflow {

/// Every file format of this build, chosen by an output's name and an input's content.
class FileFormats : public Formats {
 public:
  /// Make the first one before MPI starts. Otherwise HDF5 cleans up inside MPI_Finalize, and crashes there if a write
  /// has failed.
  FileFormats();

  std::shared_ptr<Source> open(const InputAddress& address) const override;
  void lay_out(OutputSpec& output) const override;
  std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) const override;

  /// The name and version of each library that they use.
  static Provenance::Texts libraries();
};

}  // namespace slabflow
