// Jobs that are derived from a job file, for trying things out.
#pragma once

#include <functional>

#include "core/job/job.hpp"

namespace slabflow {

/// The values in `1,2,4`. A comma inside brackets belongs to its value, as in `[0,1,1],[0,2,2]`. Throws UserError.
std::vector<std::string> values_in(const std::string& list);

/// Makes the job of a sweep, with a variant for every combination of the values in these `name=values` words. `job_for`
/// parses the job with the given further settings. Each variant's outputs go to a folder of its own inside `folder`.
/// Throws UserError.
Job sweep_of(const std::vector<std::string>& sweeps, const std::filesystem::path& folder,
             const std::function<Job(const std::vector<std::string>&)>& job_for);

/// Has the job do nothing but draw `STEP` or `STEP[selection]` in `STEP.preview.png`. Throws UserError.
void make_preview(Job& job, const std::string& part);

}  // namespace slabflow
