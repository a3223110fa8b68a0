#pragma once

#include "core/base/team.hpp"
#include "core/comm/communicator.hpp"

namespace slabflow {

/// The ranks of a communicator as a Team. Every rank must make one and destroy it, with no other communication between.
/// A rank may leave early, as after an error of its own: the others then go on, each alone.
class RankTeam : public Team {
 public:
  explicit RankTeam(const Communicator& comm) : comm_(comm) {}
  RankTeam(const RankTeam&) = delete;
  RankTeam& operator=(const RankTeam&) = delete;
  ~RankTeam() override { meet(0); }

  bool is_first() const override { return comm_.rank() == 0; }
  std::vector<std::string> divide(const std::string& subject, const Share& share) const override;

 private:
  /// Whether all ranks have come to the same point, as they have at every meeting before.
  bool meet(size_t point) const;

  const Communicator& comm_;
  mutable bool in_step_ = true;
};

}  // namespace slabflow
