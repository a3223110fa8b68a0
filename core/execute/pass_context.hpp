// What a pass works with, and what it needs of the run around it.
#pragma once

#include <set>

#include "core/data/caller_array.hpp"
#include "core/data/exchange.hpp"
#include "core/data/keyed_state.hpp"
#include "core/execute/lane_pool.hpp"
#include "core/execute/nan_watch.hpp"

namespace slabflow {

/// What the stages so far have made, as this rank holds it.
struct RunState {
  std::vector<HostArray> values{};  ///< by node
  FoundLengths found{};
  /// The values that are lists of positions, which may be long and are shared with the plan.
  std::map<NodeId, std::shared_ptr<const Positions>> picked{};
  std::map<NodeId, std::vector<std::string>> notes{};  ///< what each reduction last had to say
  std::map<NodeId, std::vector<Index>> carries{};      ///< by the round that left them
  std::vector<std::unique_ptr<Store>> stores{};        ///< null where this rank has no part
  std::map<NodeId, std::unique_ptr<Table>> tables{};
  std::map<NodeId, std::unique_ptr<KeyedState>> keyed{};
  CallerArrays bound_inputs{};
  NanWatch nan_watch{};
  std::map<std::pair<int, int>, uint64_t> checksums{};  ///< of the saved arrays, by output and entry

  /// The checksums of the entries that the current round has added to records. They join `checksums` when it ends.
  std::map<std::pair<int, int>, uint64_t> entry_checksums{};
  /// The loops that are running, outermost first, each with its number of finished rounds.
  std::vector<std::pair<int, Index>> loops{};
  /// The warnings about loops that were given, by the loop's node and its cause. An inner loop would repeat them.
  std::set<std::pair<NodeId, std::string_view>> loop_warnings{};
  /// While a pass takes several rounds at once: for each, the scalars that change from round to round.
  std::vector<std::map<NodeId, HostArray>> rounds_ahead{};

  Values known_values(int round = 0) const {
    return [this, round](NodeId id) -> const HostArray& {
      if (!rounds_ahead.empty() && rounds_ahead[round].contains(id)) return rounds_ahead[round].at(id);
      return picked.contains(id) ? picked.at(id)->list : values[id];
    };
  }
};

/// Knows what earlier runs have done of each pass, and keeps what this one does.
class Journal {
 public:
  virtual ~Journal() = default;

  /// A resumed run has nothing left to do in this pass.
  virtual bool is_idle(int pass) const = 0;
  /// Nothing that remains needs a pass to fill this store.
  virtual bool can_skip(int store) const = 0;
  /// For a root that is no store. It is null inside a loop, whose rounds are recorded whole.
  virtual RootProgress* progress_of(const Root& root) = 0;
  /// Where the files lie that progress names.
  virtual const std::filesystem::path& folder() const = 0;
  /// Any thread may call it.
  virtual bool should_stop() const = 0;
  /// Whether this rank wants a checkpoint.
  virtual bool is_due() = 0;
  /// Collective. No lane is at work, and the roots' progress is up to date. Throws if the run is to stop.
  virtual void take_checkpoint() = 0;
};

struct PassContext {
  const Graph& graph;
  const Plan& plan;
  RankContext& rank;
  RunState& held;
  LanePool& lanes;
  ExchangeBuffers& buffers;
  std::vector<Sink*> sinks;             ///< by output
  WriteBudget* write_budget = nullptr;  ///< of the sinks, if there are any
};

}  // namespace slabflow
