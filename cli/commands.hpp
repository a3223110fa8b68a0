// The commands of the program. Each gives the exit status.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/run/machine.hpp"

namespace slabflow::cli {

enum ExitStatus { done = 0, failed = 1, mistake = 2 };

/// What `run` and `check` both take.
struct JobArguments {
  std::string file;
  std::vector<std::string> settings;
  std::string backend = "auto";
  std::optional<std::string> memory;
  std::optional<int> threads;
  bool force = false;
  bool json = false;

  /// Throws UserError.
  MachineOptions machine_options() const;
};

struct RunArguments {
  std::string scratch;
  bool quiet = false;
};

int run(const JobArguments& job, const RunArguments& arguments);
int check(const JobArguments& job, int ranks);
int inspect(const std::string& file, bool json);
int ops(const std::string& name, bool markdown);
int info();

/// Where slabflow's own plugins are, relative to the program.
std::filesystem::path built_in_plugins();

}  // namespace slabflow::cli
