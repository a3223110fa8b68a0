#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "core/comm/sink.hpp"
#include "io/hdf5/handle.hpp"
#include "io/hdf5/options.hpp"
#include "io/hdf5/scales.hpp"

namespace slabflow::hdf5 {

/// The structure of an output, which one rank makes through the library.
class ResultFile {
 public:
  /// Errors call the file by the name in `output`.
  ResultFile(const OutputSpec& output, const SinkContext& context, Flavour flavour);

  /// Runs `body`, which may call the other methods. An open file costs the library most of a megabyte, so unless the
  /// output keeps its caches, the file is open only meanwhile.
  void use(const std::function<void()>& body);

  /// Creates an array's dataset, or opens it in a resumed run. For an array without chunks, it gives the offset at
  /// which the elements are to be written.
  Index create(int entry, const SavedArray& array);
  void write_chunk(int entry, const Coords& origin, std::span<const std::byte> bytes);
  std::vector<std::byte> read_chunk(int entry, const Coords& origin);
  void write_whole(int entry, const HostArray& value);
  /// Gives a complete dataset its checksum, and closes it.
  void seal(int entry, uint64_t checksum);
  /// What a later run needs to go on from here.
  std::string snapshot() const;
  /// The file's root group, for a format that builds on HDF5. The caller holds the lock.
  hid_t root() const { return file_; }
  /// `output` has the shapes and the coordinates that were found.
  void close(const OutputSpec& output, const Provenance& provenance);

 private:
  Handle stored_type(DType dtype) const {
    if (dtype == SLABFLOW_BOOL && flavour_ == Flavour::netcdf) return type_of(SLABFLOW_INT8);
    return type_of(dtype == SLABFLOW_BOOL && flavour_ == Flavour::vtk ? SLABFLOW_UINT8 : dtype);
  }
  Handle group_creation(hid_t kind) const;
  Handle access() const;
  /// Closes the file until the next use(), unless it stays open.
  void rest();
  const Handle& dataset(int entry);
  Handle make_group(hid_t parent, const std::string& name) const;
  /// Objects become groups, and the leaves become attributes.
  void write_tree(hid_t group, const nlohmann::json& tree) const;

  std::string context_;
  OutputSpec output_;
  Flavour flavour_;
  std::filesystem::path path_;
  bool stays_open_;
  Handle file_;
  /// While the file is closed: the stretches that hold its structure.
  std::map<Index, Index> structure_;
  std::map<int, std::string> dataset_paths_;
  std::map<int, Handle> datasets_;
};

}  // namespace slabflow::hdf5
