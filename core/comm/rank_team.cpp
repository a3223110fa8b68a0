#include "core/comm/rank_team.hpp"

#include "core/base/error.hpp"

namespace slabflow {

bool RankTeam::meet(size_t point) const {
  in_step_ = in_step_ && comm_.all_have(point);
  return in_step_;
}

std::vector<std::string> RankTeam::divide(const std::string& subject, const Share& share) const {
  if (!meet(std::hash<std::string>{}(subject) | 1)) return Team::divide(subject, share);
  // The last character says whether the rest is a result or an error.
  std::string own;
  try {
    own = share(comm_.rank(), comm_.size()) + 'r';
  } catch (...) {
    own = describe_thrown() + 'e';
  }
  std::vector<std::string> results = comm_.all_gather(own);
  for (std::string& result : results) {
    const bool failed = result.back() == 'e';
    result.pop_back();
    if (failed) throw UserError(result);
  }
  return results;
}

}  // namespace slabflow
