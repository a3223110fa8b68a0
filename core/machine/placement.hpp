// Which cores and which GPU each rank has.
#pragma once

#include <map>

#include "core/comm/communicator.hpp"

namespace slabflow {

/// For each rank of a node, the position of its GPU among those that it sees, or -1 if it sees none. Each takes one
/// that the fewest have taken, so it does not matter how a launcher has hidden GPUs or numbered ranks. Among those it
/// takes the nearest: `nearness` has, for each rank and GPU, the share of the rank's CPUs that lie near it.
std::vector<int> choose_gpus(const std::vector<std::vector<std::string>>& visible,
                             const std::vector<std::vector<double>>& nearness = {});

struct Placement {
  struct Rank {
    std::string host;
    int node = 0;  ///< the lowest rank on it
    std::vector<Index> cpus;
    std::vector<std::string> visible_gpus;
    /// For each visible GPU, the CPUs near it. They are known only for the ranks of this node.
    std::vector<std::vector<Index>> cpus_near_gpus{};
    /// The position of its GPU in `visible_gpus`, or -1 if it has none.
    int gpu = -1;
  };

  /// Collective. `visible_gpus` are this rank's, by names that differ within a node.
  Placement(const Communicator& comm, const std::vector<std::string>& visible_gpus,
            const std::vector<std::string>& pci_addresses);
  explicit Placement(std::vector<Rank> all);

  /// Counts the ranks that use the same GPU as this one, itself among them.
  int sharers_of(int rank) const;
  int most_on_one_gpu() const;
  /// Whether the threads on some node, or in some set of cores that ranks are bound to, outnumber the cores.
  bool shares_cores(int threads) const;
  /// Gives the CPUs to bind a rank to: those of its own that are near its GPU. It gives none if that would change
  /// nothing, or if they are too few for `threads` threads of every rank whose GPU is near them.
  std::vector<Index> cpus_to_stay_on(int rank, int threads) const;
  /// Gives the number of ranks on a node if all nodes have equally many and their numbers are consecutive, and
  /// otherwise 1.
  int ranks_per_node() const;
  int node_count() const { return static_cast<int>(by_node_.size()); }
  int gpu_count() const;
  /// Gives a message for each way in which the placement wastes the allocation.
  std::vector<std::string> warnings() const;

  std::vector<Rank> ranks;

 private:
  void assign_gpus();

  std::map<int, std::vector<int>> by_node_;
};

}  // namespace slabflow
