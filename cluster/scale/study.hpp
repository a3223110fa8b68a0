// A scaling study: one job at several numbers of ranks.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "cluster/scale/launcher.hpp"

namespace slabflow::cluster {

/// The columns of a study. Scratch counts as reading and writing here.
inline constexpr std::array study_phases{"read", "transfer", "compute", "exchange", "write"};

struct Point {
  // These are known before the runs.
  int ranks = 1;
  std::string size;  ///< in a weak study, the param's value
  std::vector<std::pair<std::string, std::string>> params{};
  std::vector<std::pair<std::string, Coords>> shapes{};  ///< of the inputs
  double elements = 0;                                   ///< of the largest array that a pass sweeps
  double predicted_seconds = 0;
  /// The rounds that the prediction is for, if a loop may end earlier. Otherwise 0.
  double predicted_rounds = 0;

  /// What each repeat has printed, with its date. It is empty if the point was not measured.
  std::vector<nlohmann::json> reports{};

  // These follow from the reports. All but `runs` are of the median one.
  std::vector<double> runs{};
  nlohmann::json median{};
  double seconds = 0;
  std::array<double, study_phases.size()> phases{};
  /// These compare the point with the first. In a weak study the speed-up counts the larger problem.
  double speedup = 1;
  double efficiency = 1;
  /// What makes it no fair measure, or wrong.
  Words marks{};

  Index rounds() const { return median["rounds"]; }
  double node_hours() const { return median["nodes"].get<double>() * seconds / 3600; }
  /// The elements count once for each round of a loop.
  double elements_per_second() const { return elements * static_cast<double>(std::max<Index>(rounds(), 1)) / seconds; }
  /// On the device or in the host's memory, whichever is more.
  Index bytes_per_rank() const {
    return std::max(median["peak_bytes"]["device"].get<Index>(), median["peak_bytes"]["resident"].get<Index>());
  }
};

struct Study {
  std::string job;
  std::string weak_param;  ///< empty in a strong study
  std::string model;       ///< the machine of the predictions
  std::vector<Point> points{};
  /// A line for each result that is not the same in all runs that it should be in.
  Words differences{};

  /// Runs `command`, a `slabflow run`, `repeats` times at a point, and once before that if it `warms_up` the caches of
  /// files and kernels. Outputs go to `outputs`, which is removed after each run.
  void measure(Point& point, const Launcher& launcher, Words command, int repeats, bool warms_up,
               const std::filesystem::path& outputs) const;
  /// Works out all that follows from the reports. Every point has some.
  void evaluate();

  /// A line for each point at which a rank has other work than at the first.
  Words warnings_of_uneven_work() const;
};

std::string as_table(const Study& study);
std::string as_csv(const Study& study);
std::string as_json(const Study& study);
std::string as_svg(const Study& study);

}  // namespace slabflow::cluster
