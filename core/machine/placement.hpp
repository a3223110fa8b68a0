// Which cores and which GPU each rank has.
#pragma once

#include <map>

#include "core/comm/communicator.hpp"

namespace slabflow {

/// For each rank of a node, the position of its GPU among those that it sees, or -1 if it sees none. Each in turn takes
/// the one that the fewest have taken, so it does not matter how a launcher has hidden GPUs or numbered ranks.
std::vector<int> choose_gpus(const std::vector<std::vector<std::string>>& visible);

struct Placement {
  struct Rank {
    std::string host;
    int node = 0;  ///< the lowest rank on it
    std::vector<Index> cpus;
    std::vector<std::string> visible_gpus;
    int gpu = -1;  ///< among those
  };

  /// Collective. `visible_gpus` are this rank's, by names that differ within a node.
  Placement(const Communicator& comm, const std::vector<std::string>& visible_gpus);
  explicit Placement(std::vector<Rank> all);

  /// The ranks that use the same GPU as this one, itself among them.
  int sharers_of(int rank) const;
  int most_on_one_gpu() const;
  /// Whether the threads on some node, or in some set of cores that ranks are bound to, outnumber the cores.
  bool shares_cores(int threads) const;
  /// What wastes the allocation.
  std::vector<std::string> warnings() const;

  std::vector<Rank> ranks;

 private:
  void assign_gpus();

  std::map<int, std::vector<int>> by_node_;
};

}  // namespace slabflow
