// What the stages of a run share.
#pragma once

#include "core/run/exchange.hpp"
#include "core/run/lane.hpp"
#include "core/run/outputs.hpp"
#include "core/run/resume/checkpoints.hpp"
#include "core/run/thread_pool.hpp"

namespace slabflow {

struct DistributedInput {
  std::vector<Box> boxes;  ///< by rank
  std::unique_ptr<Store> own;
};

struct RunState {
  const Communicator& comm;
  Device& device;
  std::filesystem::path scratch;
  Graph graph;
  Plan plan;
  Meter meter{};
  /// This rank's first failure. Stages agree on it before they end.
  StickyError error{};

  std::vector<HostArray> values{};  ///< by node
  FoundLengths found{};
  std::map<NodeId, std::vector<std::string>> notes{};  ///< what each reduction last had to say
  std::map<NodeId, std::vector<Index>> carries{};      ///< by the round that left them
  std::vector<std::unique_ptr<Store>> stores{};        ///< null where this rank has no part
  std::map<NodeId, std::unique_ptr<Table>> tables{};
  /// The loops that are running, outermost first, each with its number of finished rounds.
  std::vector<std::pair<int, Index>> loops{};
  Index rounds_run = 0;  ///< by all loops that have ended
  std::map<std::string, DistributedInput> distributed_inputs{};
  std::optional<OutputFiles> outputs{};
  std::map<std::string, uint64_t> checksums{};  ///< of the saved arrays
  std::optional<Checkpoints> checkpoints{};

  Memory arena{};
  Index arena_bytes = 0;
  MessageBuffers messages{};
  std::optional<Mover> exchange_mover{};  ///< for exchanges, which run beside the lanes
  std::vector<std::unique_ptr<Lane>> lanes{};
  ThreadPool threads{};

  void finish_lanes() const {
    for (const std::unique_ptr<Lane>& lane : lanes) lane->queue().finish();
  }
  Values known_values() const {
    return [this](NodeId id) -> const HostArray& { return values[id]; };
  }
};

}  // namespace slabflow
