// The commands of the program. Each gives the exit status.
#pragma once

#include <filesystem>

#include "core/machine/machine.hpp"

namespace slabflow::cli {

enum ExitStatus { done = 0, failed = 1, mistake = 2, stopped = 75 };

/// What the commands that take a job have in common.
struct JobArguments {
  std::string file;
  std::vector<std::string> settings;
  std::string backend = "auto";
  std::optional<std::string> memory;
  std::optional<int> threads;
  std::string scratch;
  std::string machine;
  std::optional<double> checkpoint_seconds;
  bool force = false;
  bool json = false;

  /// Throws UserError.
  MachineOptions machine_options() const;
  /// The words that call this program with a command, a job file and these arguments, but for `machine`, `force` and
  /// `json`.
  std::vector<std::string> command(const std::string& name, const std::string& job_file) const;
};

struct RunArguments {
  std::string output_folder;
  std::vector<std::string> sweeps;
  std::string preview;
  bool resume = false;
  bool quiet = false;
};

struct SubmitArguments {
  std::string array;
  int throttle = 0;
  bool dry_run = false;
};

struct ScaleArguments {
  std::vector<int> ranks;
  std::string weak;
  int repeat = 3;
  std::string out = "scaling";
  bool submit = false;
  bool dry_run = false;
  /// The Slurm jobs of a study leave their points in this folder. Each measures the points whose
  /// number of ranks is `only`. The last job has 0 there, and only collects.
  std::string points_folder;
  int only = 0;
};

struct ProbeArguments {
  std::string folder = ".";
  std::string out = "machine.json";
  double seconds = 60;
};

struct OpsArguments {
  std::vector<std::string> plugins;
  bool markdown = false;
  bool schema = false;
};

int run(const JobArguments& job, const RunArguments& arguments);
int check(const JobArguments& job, int ranks, bool explains);
int submit(const JobArguments& arguments, const SubmitArguments& more);
int scale(const JobArguments& arguments, const ScaleArguments& more);
int probe(const JobArguments& job, const ProbeArguments& arguments);
int inspect(const std::string& file, bool json);
int verify(const JobArguments& arguments);
int ops(const std::string& name, const OpsArguments& arguments);
int info();

/// Where slabflow's own plugins are, relative to the program.
std::filesystem::path built_in_plugins();

}  // namespace slabflow::cli
