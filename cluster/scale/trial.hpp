// One run of a job through a launcher, and what it reports.
#pragma once

#include <nlohmann/json.hpp>

#include "cluster/scale/launcher.hpp"

namespace slabflow::cluster {

/// Runs `command`, a `slabflow run`, and gives its JSON. Outputs go to the folder `outputs`, which is then removed.
nlohmann::json run_trial(const Launcher& launcher, int ranks, Words command, const std::filesystem::path& outputs);

/// The names of the scalars and saved arrays that differ.
Words differences_between(const nlohmann::json& first, const nlohmann::json& other);

}  // namespace slabflow::cluster
