#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/bound_array.hpp"
#include "core/base/sweep_point.hpp"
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
  /// The inputs that a calling program holds, in place of what the file says of them.
  std::map<std::string, BoundArray> bound_inputs{};
  /// Arrays that a calling program takes into its own memory, beside the outputs.
  std::vector<std::string> delivered{};
  /// Steps or results that the report of the run hands back whole.
  std::vector<std::string> kept{};
  /// Whether all scalar steps are computed and reported. If not, a scalar is computed only when an output needs it.
  bool reports_scalars = true;
  /// A sweep has a variant for each combination of values, which is that variant's `point`. The files that compare the
  /// variants go in `sweep_folder`.
  std::vector<Job> variants{};
  SweepPoint point{};
  std::filesystem::path sweep_folder{};
};

/// `settings` are the `name=value` words of `--set`. Throws UserError.
Job parse_job(std::string text, std::string file, const std::vector<std::string>& settings = {});

/// Has every output written in `folder`. Where two have one name, the later gets a number before it.
void redirect_outputs(Job& job, const std::filesystem::path& folder);

/// Has the job take this input from a calling program. What the job says of its axes still holds. Throws UserError.
void bind_input(Job& job, const std::string& name, const BoundArray& array);

/// The text of a job file. Throws UserError.
std::string read_job_text(const std::filesystem::path& path);

/// Refuses a key that cannot name a param, an input, a step or a state.
void check_name(const Tree& entry);

}  // namespace slabflow
