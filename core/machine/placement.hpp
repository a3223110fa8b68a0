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
    /// For each of those, the CPUs near it. They are known only for the ranks of this node.
    std::vector<std::vector<Index>> cpus_near_gpus{};
    int gpu = -1;  ///< among those
  };

  /// Collective. `visible_gpus` are this rank's, by names that differ within a node.
  Placement(const Communicator& comm, const std::vector<std::string>& visible_gpus,
            const std::vector<std::string>& pci_addresses);
  explicit Placement(std::vector<Rank> all);

  /// The ranks that use the same GPU as this one, itself among them.
  int sharers_of(int rank) const;
  int most_on_one_gpu() const;
  /// Whether the threads on some node, or in some set of cores that ranks are bound to, outnumber the cores.
  bool shares_cores(int threads) const;
  /// The CPUs near a rank's GPU that it may use, if they are not all of its own and have room for so many threads of
  /// each rank whose GPU is near them. Otherwise none.
  std::vector<Index> cpus_to_stay_on(int rank, int threads) const;
  /// 1 unless every node has as many ranks, and those follow one another.
  int ranks_per_node() const;
  /// How many differ.
  int node_count() const { return static_cast<int>(by_node_.size()); }
  int gpu_count() const;
  /// What wastes the allocation.
  std::vector<std::string> warnings() const;

  std::vector<Rank> ranks;

 private:
  void assign_gpus();

  std::map<int, std::vector<int>> by_node_;
};

}  // namespace slabflow
