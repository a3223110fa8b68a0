// The one redistribution between ranks. It serves halos, wrap-around, broadcasting, slices and tables.
#pragma once

#include "core/base/boundary.hpp"
#include "core/data/rank_context.hpp"
#include "core/data/store.hpp"

namespace slabflow {

struct Redistribution {
  DType dtype = SLABFLOW_BOOL;
  Coords shape;
  std::function<std::vector<Box>(int rank)> held;
  /// Gives the box that a rank wants. It may pass the array's edges, where it wraps around.
  std::function<std::optional<Box>(int rank)> wanted;
  /// The source is the target, so that what a rank holds is already in place.
  bool in_place = false;
};

/// What the main thread moves pieces with, while the lanes are at work. It is empty in a run that exchanges nothing.
struct ExchangeBuffers {
  void allocate(RankContext& rank, Index piece_bytes, bool device_messages);

  std::optional<Mover> mover{};
  Index bytes = 0;  ///< of each buffer, which has room for two pieces
  Memory staging{};
  Memory on_device{};  ///< only where MPI is CUDA-aware
};

/// One rank's part in a redistribution, which can be run many times.
class Exchange {
 public:
  /// No piece has more than `piece_bytes`.
  Exchange(const Redistribution& what, int rank, int ranks, Index piece_bytes);

  /// Every rank runs its part, even after an error.
  /// `from` and `to` may be null on a rank that holds or wants nothing.
  void run(RankContext& rank, ExchangeBuffers& buffers, const BoxReader* from, Store* to) const;

  /// For one rank alone, whose arrays are both in_backend(). It only queues the copies.
  void queue_copies(Queue& queue, const BoxReader& from, const Store& to) const;

 private:
  friend class Transfer;
  struct Piece {
    Index number = 0;  ///< among those from this sender to this receiver
    int sender = 0;
    int receiver = 0;
    PeriodicPiece place;
  };

  void add_pieces(const Redistribution& what, int sender, int receiver, const std::optional<Box>& wanted,
                  Index piece_bytes);

  DType dtype_;
  std::vector<Piece> pieces_;
};

/// Runs exchanges in batches that fill the buffers, so that small ones share one wait for the network. Every rank adds
/// the same exchanges in the same order. Errors go to the rank's context.
class Transfer {
 public:
  Transfer(RankContext& rank, ExchangeBuffers& buffers) : rank_(rank), buffers_(buffers) {}

  void add(const Exchange& exchange, const BoxReader* from, Store* to);
  /// Sends the first batch on its way, unless one is. finish() must follow.
  void begin();
  void finish();

 private:
  struct Leg {
    const Exchange* exchange;
    const BoxReader* from;
    Store* to;
  };
  struct Batch {
    std::vector<Message> sends{};
    std::vector<Message> receives{};
    std::vector<std::pair<Store*, View>> arrivals{};
    std::span<std::byte> room{};
    bool is_on_device = false;
    Index received_bytes = 0;
    double start = 0;
    Requests requests{};
  };

  bool goes_from_device(const Leg& leg) const;
  /// False if the batch has no room for it.
  bool pack(const Leg& leg, const Exchange::Piece& piece, Batch& batch);
  void unpack(Batch& batch);

  RankContext& rank_;
  ExchangeBuffers& buffers_;
  std::vector<Leg> legs_;
  size_t leg_ = 0;
  size_t piece_ = 0;  ///< the next of that leg
  std::optional<Batch> batch_;
};

}  // namespace slabflow
