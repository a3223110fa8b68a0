#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/box.hpp"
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
  struct BoundArray {
    DType dtype;
    Coords shape;
  };
  /// The inputs that a calling program holds, in place of what the file says of them.
  std::map<std::string, BoundArray> bound_inputs{};
  /// Arrays that a calling program takes, beside the outputs.
  std::vector<std::string> delivered{};
};

/// `settings` are the `name=value` words of `--set`. Throws UserError.
Job parse_job(std::string text, std::string file, const std::vector<std::string>& settings = {});

/// Has every output written in `folder`. Where two have one name, the later gets a number before it.
void redirect_outputs(Job& job, const std::filesystem::path& folder);

/// Has the job take this input from a calling program. Throws UserError.
void bind_input(Job& job, const std::string& name, const Job::BoundArray& array);

/// The text of a job file. Throws UserError.
std::string read_job_text(const std::filesystem::path& path);

/// Refuses a key that cannot name a param, an input, a step or a state.
void check_name(const Tree& entry);

}  // namespace slabflow
