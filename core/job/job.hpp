#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/job/tree.hpp"

namespace slabflow {

/// A job file with its params resolved and every `${...}` replaced. Sections that are left out are empty.
struct Job {
  std::string file;
  std::string text;
  Tree params;
  Tree inputs;
  Tree steps;
  Tree outputs;
  Tree slurm;
  std::vector<Tree> plugins;
  /// Arrays that a calling program takes, beside the outputs.
  std::vector<std::string> delivered{};
};

/// `settings` are the `name=value` words of `--set`. Throws UserError.
Job parse_job(std::string text, std::string file, const std::vector<std::string>& settings = {});

/// Has every output written in `folder`. Where two have one name, the later gets a number before it.
void redirect_outputs(Job& job, const std::filesystem::path& folder);

/// The text of a job file. Throws UserError.
std::string read_job_text(const std::filesystem::path& path);

/// Refuses a key that cannot name a param, an input, a step or a state.
void check_name(const Tree& entry);

}  // namespace slabflow
