// The output files of a run, from their creation under a temporary name to their appearance under the real one.
#pragma once

#include "core/graph/graph.hpp"
#include "core/run/sink.hpp"

namespace slabflow {

/// Refuses outputs that are inputs, one another, or beyond reach. Gives a message for each that exists already.
std::vector<std::string> check_output_paths(const Graph& graph, const std::string& job_file);

/// Every method is collective. Files that were not committed are removed with it.
class OutputFiles {
 public:
  struct Options {
    bool force = false;
    Index queue_bytes = 0;
    /// Told of each temporary file before it is made, so that a signal handler can remove it.
    std::function<void(const std::filesystem::path&)> on_partial_file;
  };

  OutputFiles(const Graph& graph, const Formats& formats, const Communicator& comm, const Options& options);

  Sink& sink(int output) { return *files_[output]->sink; }
  /// Writes the values that every rank holds.
  void put_values(const Graph& graph, const Values& values);
  /// Completes every file, and only then gives each its name.
  void commit(const Provenance& provenance);

 private:
  struct PartialFile {
    std::filesystem::path path;
    std::filesystem::path destination;
    bool keep = false;
    std::unique_ptr<Sink> sink;
    ~PartialFile();
  };

  void rename(PartialFile& file) const;

  const Communicator& comm_;
  bool force_;
  std::vector<std::unique_ptr<PartialFile>> files_;
};

}  // namespace slabflow
