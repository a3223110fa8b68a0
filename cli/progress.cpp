#include "cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "cli/log.hpp"
#include "core/device/meter.hpp"

namespace slabflow::cli {
namespace {

constexpr double bar_interval = 0.2;
constexpr double first_line_after = 2;
constexpr double longest_line_interval = 60;
constexpr int bar_width = 30;

std::string describe_time(double seconds) {
  const auto whole = convert<Index>(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  return whole < 3600 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                      : fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : on_terminal_(isatty(STDERR_FILENO) == 1),
      start_(Meter::now()),
      next_(on_terminal_ ? bar_interval : first_line_after) {}

void ProgressDisplay::show(double share, const std::string& position) {
  const double elapsed = Meter::now() - start_;
  if (first_share_ == 0) std::tie(first_share_, first_seen_) = std::pair(share, elapsed);
  if (elapsed < next_ || share <= first_share_ || share >= 1) return;
  next_ = elapsed + (on_terminal_ ? bar_interval : std::min(elapsed, longest_line_interval));
  const std::string text = fmt::format("{}% done, about {} left{}", static_cast<int>(100 * share),
                                       describe_time((elapsed - first_seen_) * (1 - share) / (share - first_share_)),
                                       position.empty() ? "" : "; " + position);
  if (on_terminal_) {
    // A line that is too long is cut, since one that wrapped could not be written over.
    say("\r\033[?7l[{:<{}}] {}\033[K\033[?7h", std::string(static_cast<size_t>(share * bar_width), '#'), bar_width,
        text);
  } else {
    say("slabflow: {}\n", text);
  }
  bar_shown_ = on_terminal_;
}

void ProgressDisplay::clear() {
  if (std::exchange(bar_shown_, false)) say("\r\033[K");
}

}  // namespace slabflow::cli
