// The output files of a run, from their creation under a temporary name to their appearance under the real one.
#pragma once

#include "core/comm/sink.hpp"
#include "core/publish/work_folder.hpp"

namespace slabflow {

struct OutputPaths {
  /// Links are followed, so that replacing a file keeps those that lead to it.
  explicit OutputPaths(const OutputSpec& output);
  /// Takes the path as it is, without looking at the disk.
  explicit OutputPaths(std::filesystem::path file);

  static constexpr const char* partial_name = "partial";
  static constexpr const char* spare_name = "spare";
  std::filesystem::path destination;
  std::filesystem::path folder;
  std::filesystem::path partial;
};

/// Refuses outputs that are among `inputs`, one another, or beyond reach. Gives a message for each that exists already.
std::vector<std::string> check_output_paths(std::span<const OutputSpec> outputs,
                                            const std::vector<std::filesystem::path>& inputs);

/// What a checkpoint holds of one unfinished output.
struct OutputProgress {
  /// What Sink::record() gave.
  std::string sink;
  Index bytes = 0;  ///< the least that the unfinished file has
  /// The name of an empty file beside the unfinished one. A run that begins the output afresh removes it, which shows
  /// that the checkpoint is stale. The first output needs none, since the record itself lies in its folder.
  std::string mark{};
};

/// Receives the paths that a signal handler should remove, in their order, if the process must end at once. Each call
/// replaces the paths of the last.
using CleanupListener = std::function<void(const std::vector<std::filesystem::path>&)>;

/// The unfinished outputs of one run. Methods are collective unless they say otherwise. The destructor removes the
/// files that have been neither published nor kept.
class OutputFiles {
 public:
  /// Takes the outputs for this run alone, and changes nothing that an earlier one has left. Only rank 0 looks
  /// for names that may be absent, since other nodes would go on taking them for absent once they are made.
  OutputFiles(std::span<const OutputSpec> outputs, const Communicator& comm, CleanupListener on_cleanup);

  /// Starts each file afresh, or if there is `progress`, goes on with it.
  void open(std::span<const OutputSpec> outputs, const Formats& formats, Index queue_bytes, Index most_descriptors,
            const std::vector<OutputProgress>* progress);
  const OutputPaths& paths(int output) const { return files_.at(output).paths; }
  std::vector<Sink*> sinks() const;
  WriteBudget* budget() { return budget_ ? &*budget_ : nullptr; }
  /// Puts all that has been written on the disk, and gives rank 0 what it takes to go on from there.
  std::vector<OutputProgress> record();
  /// Has the unfinished files outlast the run. Only rank 0 may call this and first_folder().
  void keep();
  WorkFolder& first_folder() { return *files_.at(0).folder; }

  /// Completes every file. `outputs` have the shapes that were found. Rank 0 then calls `stamp` for each.
  void complete(std::span<const OutputSpec> outputs, const std::function<Provenance(const OutputSpec&)>& provenance_for,
                const std::function<void(const OutputPaths&)>& stamp);
  /// Gives each complete file its final name. On rank 0, `published` marks those that an earlier run has renamed
  /// already.
  void publish(bool force, const std::vector<bool>& published = {});

 private:
  struct Unfinished {
    OutputPaths paths;
    std::vector<std::string> folder_marks;
    std::unique_ptr<WorkFolder> folder{};  ///< on rank 0, as is `file`
    std::optional<HeldFile> file{};
    std::unique_ptr<Sink> sink{};
  };

  void on_first_rank(const std::function<void(Unfinished&)>& body);

  const Communicator& comm_;
  CleanupListener on_cleanup_;
  std::string mark_;
  std::optional<WriteBudget> budget_;
  std::vector<Unfinished> files_;
};

}  // namespace slabflow
