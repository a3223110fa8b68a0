#include "core/machine/placement.hpp"

#include <unistd.h>

#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/machine/limits.hpp"
#include "core/machine/topology.hpp"

namespace slabflow {

namespace {

std::vector<Index> common_to(const std::vector<Index>& a, const std::vector<Index>& b) {
  std::vector<Index> common;
  std::ranges::set_intersection(a, b, std::back_inserter(common));
  return common;
}

}  // namespace

std::vector<int> choose_gpus(const std::vector<std::vector<std::string>>& visible,
                             const std::vector<std::vector<double>>& nearness) {
  std::map<std::string, int> users;
  std::vector<int> chosen(visible.size(), -1);
  for (size_t turn = 0; turn < visible.size(); ++turn) {
    // The ranks with the least choice go first, and among them one that can have a free GPU near it.
    std::optional<std::tuple<size_t, int, double, size_t, size_t>> best;
    for (size_t rank = 0; rank < visible.size(); ++rank) {
      for (size_t gpu = 0; chosen[rank] < 0 && gpu < visible[rank].size(); ++gpu) {
        const std::tuple offer(visible[rank].size(), users[visible[rank][gpu]],
                               nearness.empty() ? 0 : -nearness[rank][gpu], rank, gpu);
        if (!best || offer < *best) best = offer;
      }
    }
    if (!best) break;
    const auto [choices, taken, distance, rank, gpu] = *best;
    ++users[visible[rank][gpu]];
    chosen[rank] = static_cast<int>(gpu);
  }
  return chosen;
}

Placement::Placement(const Communicator& comm, const std::vector<std::string>& visible_gpus,
                     const std::vector<std::string>& pci_addresses) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string own = environment("SLURM_STEP_ID") && !environment("OMPI_COMM_WORLD_RANK")
                        ? environment("SLURMD_NODENAME").value_or(host.data())
                        : host.data();
  for (const std::string& gpu : visible_gpus) own += '\n' + gpu;
  std::vector<Index> numbers = allowed_cpus();
  const Communicator node = comm.node();
  numbers.push_back(node.all_reduce(comm.rank(), Combine::min));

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
  // Each rank tells its node its number, and then for each GPU the CPUs near it, which end with -1.
  std::vector<Index> near{comm.rank()};
  for (const std::vector<Index>& cpus :
       pci_addresses.empty() ? std::vector<std::vector<Index>>{} : cpus_near(pci_addresses)) {
    near.insert(near.end(), cpus.begin(), cpus.end());
    near.push_back(-1);
  }
  for (const std::vector<Index>& words : node.all_gather(near)) {
    for (auto first = words.begin() + 1; first != words.end(); first = std::find(first, words.end(), -1) + 1)
      ranks[words[0]].cpus_near_gpus.emplace_back(first, std::find(first, words.end(), -1));
  }
  assign_gpus();
  // A rank knows what is near only in its own node, so each tells the others what it has chosen.
  for (int rank = 0; const std::vector<Index>& choice : comm.all_gather(std::array{Index{ranks[comm.rank()].gpu}}))
    ranks[rank++].gpu = static_cast<int>(choice[0]);
}

Placement::Placement(std::vector<Rank> all) : ranks(std::move(all)) { assign_gpus(); }

void Placement::assign_gpus() {
  for (int rank = 0; rank < std::ssize(ranks); ++rank) by_node_[ranks[rank].node].push_back(rank);
  for (const auto& [node, members] : by_node_) {
    std::vector<std::vector<std::string>> visible;
    std::vector<std::vector<double>> nearness;
    // An MPI that takes each rank for a node of its own has not let them hear of one another.
    const bool knows_all = std::ranges::all_of(members, [&](int rank) { return !ranks[rank].cpus_near_gpus.empty(); });
    for (const int member : members) {
      Rank& rank = ranks[member];
      visible.push_back(rank.visible_gpus);
      rank.cpus_near_gpus.resize(rank.visible_gpus.size());
      std::vector<double>& shares = nearness.emplace_back();
      for (const std::vector<Index>& near : rank.cpus_near_gpus)
        shares.push_back(knows_all ? static_cast<double>(common_to(rank.cpus, near).size()) /
                                         static_cast<double>(rank.cpus.size())
                                   : 0);
    }
    const std::vector<int> chosen = choose_gpus(visible, nearness);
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

std::vector<Index> Placement::cpus_to_stay_on(int rank, int threads) const {
  const auto near = [&](int other) {
    return ranks[other].gpu < 0 ? std::vector<Index>{} : ranks[other].cpus_near_gpus[ranks[other].gpu];
  };
  const std::vector<Index> cpus = common_to(ranks[rank].cpus, near(rank));
  const auto sharing = std::ranges::count(by_node_.at(ranks[rank].node), near(rank), near);
  return cpus.size() < ranks[rank].cpus.size() && std::ssize(cpus) >= sharing * threads ? cpus : std::vector<Index>{};
}

int Placement::ranks_per_node() const {
  const size_t count = by_node_.begin()->second.size();
  const auto is_even = [&](const auto& node) {
    return node.second.size() == count && node.second.back() - node.second.front() + 1 == std::ssize(node.second);
  };
  return std::ranges::all_of(by_node_, is_even) ? static_cast<int>(count) : 1;
}

int Placement::gpu_count() const {
  std::set<std::pair<int, std::string>> gpus;
  for (const Rank& rank : ranks) {
    if (rank.gpu >= 0) gpus.emplace(rank.node, rank.visible_gpus[rank.gpu]);
  }
  return static_cast<int>(gpus.size());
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
  const auto is_far = [](const Rank& rank) {
    return rank.gpu >= 0 && !rank.cpus_near_gpus[rank.gpu].empty() &&
           common_to(rank.cpus, rank.cpus_near_gpus[rank.gpu]).empty();
  };
  if (const auto far = std::ranges::find_if(ranks, is_far); far != ranks.end()) {
    warnings.push_back(
        fmt::format("rank {} has no core near its GPU; spread the ranks over the sockets as the GPUs are, or give srun "
                    "--cpu-bind=none",
                    far - ranks.begin()));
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
