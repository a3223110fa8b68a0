#include "core/machine/placement.hpp"

#include <unistd.h>

#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/machine/limits.hpp"

namespace slabflow {

std::vector<int> choose_gpus(const std::vector<std::vector<std::string>>& visible) {
  std::vector<int> order(visible.size());
  for (size_t rank = 0; rank < order.size(); ++rank) order[rank] = static_cast<int>(rank);
  // Those with the least choice go first.
  std::ranges::stable_sort(order, {}, [&](int rank) { return visible[rank].size(); });
  std::map<std::string, int> users;
  std::vector<int> chosen(visible.size(), -1);
  for (const int rank : order) {
    if (visible[rank].empty()) continue;
    const auto best = std::ranges::min_element(visible[rank], {}, [&](const std::string& gpu) { return users[gpu]; });
    ++users[*best];
    chosen[rank] = static_cast<int>(best - visible[rank].begin());
  }
  return chosen;
}

Placement::Placement(const Communicator& comm, const std::vector<std::string>& visible_gpus) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string own = environment("SLURM_STEP_ID") && !environment("OMPI_COMM_WORLD_RANK")
                        ? environment("SLURMD_NODENAME").value_or(host.data())
                        : host.data();
  for (const std::string& gpu : visible_gpus) own += '\n' + gpu;
  std::vector<Index> numbers = allowed_cpus();
  numbers.push_back(comm.node().all_reduce(comm.rank(), Combine::min));

  const std::vector<std::string> texts = comm.all_gather(own);
  // An MPI whose PMIx differs from the launcher's may take each rank for a node of its own, so names count too.
  std::map<std::string, int> node_called;
  for (const std::vector<Index>& of_rank : comm.all_gather(numbers)) {
    const std::vector<std::string> lines = split(texts[ranks.size()], '\n');
    ranks.push_back({lines[0],
                     node_called.try_emplace(lines[0], static_cast<int>(of_rank.back())).first->second,
                     {of_rank.begin(), of_rank.end() - 1},
                     {lines.begin() + 1, lines.end()}});
  }
  assign_gpus();
}

Placement::Placement(std::vector<Rank> all) : ranks(std::move(all)) { assign_gpus(); }

void Placement::assign_gpus() {
  for (int rank = 0; rank < std::ssize(ranks); ++rank) by_node_[ranks[rank].node].push_back(rank);
  for (const auto& [node, members] : by_node_) {
    std::vector<std::vector<std::string>> visible;
    for (const int rank : members) visible.push_back(ranks[rank].visible_gpus);
    const std::vector<int> chosen = choose_gpus(visible);
    for (size_t i = 0; i < members.size(); ++i) ranks[members[i]].gpu = chosen[i];
  }
}

int Placement::sharers_of(int rank) const {
  const Rank& own = ranks[rank];
  return static_cast<int>(std::ranges::count_if(by_node_.at(own.node), [&](int other) {
    return own.gpu >= 0 && ranks[other].gpu >= 0 &&
           ranks[other].visible_gpus[ranks[other].gpu] == own.visible_gpus[own.gpu];
  }));
}

int Placement::most_on_one_gpu() const {
  int most = 0;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) most = std::max(most, sharers_of(rank));
  return most;
}

bool Placement::shares_cores(int threads) const {
  for (const auto& [node, members] : by_node_) {
    std::set<Index> all;
    std::map<std::vector<Index>, size_t> threads_on;
    for (const int rank : members) {
      all.insert(ranks[rank].cpus.begin(), ranks[rank].cpus.end());
      threads_on[ranks[rank].cpus] += threads;
      if (threads_on[ranks[rank].cpus] > ranks[rank].cpus.size()) return true;
    }
    if (members.size() * threads > all.size()) return true;
  }
  return false;
}

std::vector<std::string> Placement::warnings() const {
  std::vector<std::string> warnings;
  if (most_on_one_gpu() > 1) {
    warnings.push_back(fmt::format(
        "up to {} ranks share one GPU. If there are more, start one rank for each with srun; under mpirun, ask for "
        "--gpus-per-node, since --gpus-per-task shows all ranks the same one",
        most_on_one_gpu()));
  }
  const auto without_gpu = std::ranges::count(ranks, -1, &Rank::gpu);
  if (without_gpu > 0 && without_gpu < std::ssize(ranks))
    warnings.push_back(fmt::format("there is no GPU for {}, so none can be used", counted(without_gpu, "rank")));
  for (const auto& [node, members] : by_node_) {
    std::set<std::string> gpus;
    for (const int rank : members) gpus.insert(ranks[rank].visible_gpus.begin(), ranks[rank].visible_gpus.end());
    if (gpus.size() <= members.size()) continue;
    warnings.push_back(fmt::format("{} has {} GPUs for {}; start one rank for each", ranks[node].host, gpus.size(),
                                   counted(std::ssize(members), "rank")));
    break;
  }
  if (shares_cores(1)) {
    warnings.emplace_back("some ranks share a core; start fewer, or give them more cores");
  } else if (std::ranges::any_of(ranks, [](const Rank& rank) { return rank.cpus.size() == 1; })) {
    warnings.emplace_back(
        "a rank with one core cannot read while it computes; use srun --cpus-per-task, or mpirun --bind-to none");
  }
  return warnings;
}

}  // namespace slabflow
