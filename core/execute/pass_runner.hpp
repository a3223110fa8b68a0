#pragma once

#include <deque>

#include "core/execute/totals.hpp"

namespace slabflow {

/// Runs one pass on this rank, any number of times. Every rank runs it at once.
class PassRunner {
 public:
  /// Told now and then how many elements of the pass all ranks have done.
  using Progress = std::function<void(Index)>;

  /// It does not communicate. The graph and plan must stay as they are while it lives.
  PassRunner(const PassContext& run, Journal& journal, int index);

  /// Throws AgreedError or Stopped. Without `progress` it is unwatched: the ranks neither look out for checkpoints nor
  /// agree on failures, which is left to the caller. Only a pass that just fills stores and has trusted totals can be
  /// so.
  ///
  /// If the pass needs scalars that are still on their way, `await_scalars` waits for them, while its halos travel. Its
  /// own totals have only begun when it returns, and are null if it has none.
  std::unique_ptr<Totals> run(Occasions due, const Progress& progress, const std::function<void()>& await_scalars = {});

  /// Whether all that it does is to add work to the queue of the first lane.
  bool only_queues() const;
  /// On the device: the scalars by node, if kernels are to read them there, and the state of each reduction.
  struct DeviceScalars {
    const Index* table;
    const std::map<NodeId, Index*>& states;
  };
  /// For a pass that only_queues(). It leaves its reductions unfinished, and throws its errors as they are.
  void queue(Occasions due, const DeviceScalars& scalars);

 private:
  struct Import {
    size_t task;
    Exchange exchange;
    std::unique_ptr<Store> store;  ///< null when the margin of the array's own store takes it
  };

  std::vector<Box> parts_of(int rank) const;
  /// This rank's boxes of the current portion.
  std::vector<Box> portion_of(int rank) const;
  /// Plans the imports of a portion, and divides it into blocks.
  void prepare_portion(Index number);
  /// `spare` is the store that the task's import had in the portion before, if any.
  void plan_import(size_t task, std::unique_ptr<Store> spare);
  /// A block that touches an edge of a caller's array must be copied, for the sake of its ghost cells. This cuts a part
  /// into a middle that needs no copy, and thin boxes around it.
  std::vector<Box> around_lent_middle(const Box& part) const;
  /// The box of a part that needs nothing from other ranks.
  Box interior_of(const Box& part) const;
  void divide_work();
  void run_portion(BoundPass& bound, const Progress& progress);
  void bind_roots(BoundPass& bound);
  void bind_tasks(BoundPass& bound);
  void bind_fusions(BoundPass& bound, const std::vector<bool>& needed) const;
  /// Brings this rank the keyed state that the tasks read in the current portion.
  void fetch_rows(BoundPass& bound);
  /// Gives the transfer of the current portion's imports, which may have begun.
  Transfer& transfer();
  void finish_transfer();
  void start(const std::vector<BoxGrid>& work);
  /// Returns when the work is done. It pauses the lanes for checkpoints.
  void supervise(BoundPass& bound, const std::vector<BoxGrid>& work, const Progress& progress);
  /// Waits for the lanes, and gives whether a checkpoint is due.
  bool watch(const BoundPass& bound, const Progress& progress);
  BoxSet boxes_done(const std::vector<BoxGrid>& work) const;

  const PassContext& run_;
  Journal& journal_;
  const Pass& pass_;
  /// A resumed run has nothing left to do in it.
  bool idle_;
  std::map<size_t, std::unique_ptr<BoxReader>> sources_;  ///< of the tasks that read a table or a bound input
  std::deque<fusion::Kernel> fused_kernels_;
  bool watched_ = true;
  /// Its imports are copies within the back end, which go in the queue of its only lane.
  bool queues_imports_ = false;
  Index portions_ = 1;  ///< the same on every rank
  Index portion_ = 0;
  BoxSet earlier_portions_;
  std::vector<Import> imports_;
  std::optional<Transfer> transfer_;
  /// Whether the interior, which needs nothing from other ranks, runs during the exchange. All ranks agree on it.
  bool overlaps_ = false;
  std::vector<BoxGrid> interior_;
  std::vector<BoxGrid> rest_;
  int lane_count_ = 1;
  std::atomic<Index> next_block_ = 0;
  std::atomic<Index> elements_done_ = 0;
  /// Lanes take no further block.
  std::atomic<bool> halted_ = false;
};

}  // namespace slabflow
