#pragma once

#include <functional>
#include <string>
#include <vector>

namespace slabflow {

/// The processes that check one job at the same time, and can divide work on its files. This base is one that is alone.
class Team {
 public:
  /// Does the share of the work that falls to `member` of `members`, and gives what the others need to know of it.
  using Share = std::function<std::string(int member, int members)>;

  virtual ~Team() = default;
  virtual bool is_first() const { return true; }
  /// Gives the result of each share, in order. If any share throws, every member throws the first such error. Members
  /// divide the work only if all name the same `subject`; otherwise each does the whole of it.
  virtual std::vector<std::string> divide(const std::string& /*subject*/, const Share& share) const {
    return {share(0, 1)};
  }
};

}  // namespace slabflow
