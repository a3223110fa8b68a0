// Checks and runs jobs for one Python process, and lasts from call to call.
#pragma once

#include "core/machine/shared_machine.hpp"
#include "core/session/run.hpp"
#include "io/formats.hpp"
#include "python/engine/arrays.hpp"

namespace slabflow::python {

/// An array in Python's memory, with what is known of its axes.
struct HeldArray {
  Given given;
  Description description;
};

struct RunRequest {
  std::string file;
  std::optional<std::string> text;  ///< in place of the file's
  std::vector<std::string> settings;
  std::map<std::string, HeldArray*> inputs;
  std::vector<std::string> keep;
  nb::list functions;  ///< for BlockFunctions
  std::string backend;
  std::optional<std::string> memory;
  std::optional<int> threads;
  std::string scratch;
  bool force = false;
  bool keeps_on_device = false;
  /// The job touches no file, so that its check holds for as long as its inputs have the same descriptions.
  bool is_self_contained = false;
  std::optional<int> comm;  ///< a communicator's Fortran handle
  /// It is called now and then with the share that is done and the position in a loop.
  nb::callable on_progress;
};

/// It is for one thread at a time, which holds the GIL.
class Session {
 public:
  explicit Session(const std::string& plugin_folder);

  const Registry& registry() const { return registry_; }
  void load_plugin(const std::string& path);
  /// Describes each input, step and result of a job, in which these inputs need no data. Throws UserError.
  std::vector<std::pair<std::string, Description>> check(const std::string& text,
                                                         const std::map<std::string, Description*>& inputs) const;
  /// Releases the GIL while the job runs. It gives a list of the results, each as (name, array, description), and a
  /// list of warnings.
  nb::tuple run(const RunRequest& request);
  void free_idle_buffers() { machine_.free_idle_buffers(); }

 private:
  /// A job that has been checked, with its plan.
  struct Prepared {
    std::optional<CheckedJob> job;
    Plan plan;
    bool is_planned = false;
  };

  /// Gives that of an earlier request which was the same, or else an empty one.
  std::shared_ptr<Prepared> prepared_for(const RunRequest& request);
  Report run_without_gil(const RunRequest& request, Prepared& prepared, RunOptions& options, Machine& machine);

  Registry registry_;
  FileFormats formats_{FileFormats::Role::guest};
  std::map<std::string, std::shared_ptr<Prepared>> prepared_;
  SharedMachine machine_;
};

}  // namespace slabflow::python
