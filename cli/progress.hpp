#pragma once

#include <string>

namespace slabflow::cli {

/// Shows on standard error how far a run is: a bar on a terminal, and a line now and then in a log.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { clear(); }

  /// `position` may be empty.
  void show(double share, const std::string& position);
  /// Takes the bar away, to make room for a message.
  void clear();

 private:
  bool on_terminal_;
  bool bar_shown_ = false;
  double start_;
  double next_;
  /// The speed is taken from here on, since a resumed run begins with a leap.
  double first_share_ = 0;
  double first_seen_ = 0;
};

}  // namespace slabflow::cli
