#pragma once

#include "core/comm/sink.hpp"

namespace slabflow {

/// Every file format of this build, chosen by an output's name and an input's content.
class FileFormats : public Formats {
 public:
  /// A guest shares HDF5 with a calling program, and leaves that its filters, its error printer and its clean-up.
  enum class Role { owner, guest };

  /// An owner makes its first one before MPI starts. Otherwise HDF5 cleans up inside MPI_Finalize, and crashes there if
  /// a write has failed.
  explicit FileFormats(Role role = Role::owner);

  std::shared_ptr<Source> open(const InputAddress& address, const Team& team) const override;
  FormatSchema input_options() const override;
  FormatSchema output_options(const std::filesystem::path& path) const override;
  std::vector<std::string> output_keys() const override;
  bool makes_sheets(const std::filesystem::path& path) const override;
  void lay_out(OutputSpec& output) const override;
  std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) const override;

  /// The name and version of each library that they use.
  static Provenance::Texts libraries();

 private:
  std::shared_ptr<void> hdf5_;
};

}  // namespace slabflow
