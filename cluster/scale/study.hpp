// A scaling study: one job at several numbers of ranks.
#pragma once

#include <map>

#include "cluster/scale/launcher.hpp"

namespace slabflow::cluster {

/// The columns of a study. Scratch counts as reading and writing here.
inline constexpr std::array study_phases{"read", "transfer", "compute", "exchange", "write"};

struct Point {
  int ranks = 1;
  /// In a weak study, the param's value.
  std::string size;
  /// Of each repeat. The rest is of the median one.
  std::vector<double> runs{};
  double seconds = 0;
  std::array<double, study_phases.size()> phases{};
  /// Against the first point. In a weak study the speed-up counts the larger problem.
  double speedup = 1;
  double efficiency = 1;
  /// What makes it no fair measure, or wrong.
  Words marks{};
};

struct Study {
  std::string job;
  std::string weak_param;  ///< empty in a strong study
  std::vector<Point> points;
  std::string backend{};
  int threads = 0;
  /// A line for each result that is not the same in all runs that it should be in.
  Words differences{};

  /// Runs `command`, a `slabflow run`, once unmeasured and then `repeats` times at each point. Outputs go to
  /// `outputs`, which is removed after each run. `on_point` is told of each point as it is finished.
  void measure(const Launcher& launcher, const Words& command, int repeats, const std::filesystem::path& outputs,
               const std::function<void(const Point&)>& on_point);
};

std::string as_table(const Study& study);
std::string as_csv(const Study& study);
std::string as_json(const Study& study);
std::string as_svg(const Study& study);

}  // namespace slabflow::cluster
