#pragma once

#include "core/device/device.hpp"

namespace slabflow {

/// Moves boxes between the back end's memory and dense buffers on the host, in pieces that overlap with one another.
/// It belongs to one thread at a time, like its queue.
class Mover {
 public:
  /// Fills or takes the dense form of a piece.
  using PieceHandler = std::function<void(const Box& piece, std::byte* dense)>;

  Mover(Device& device, Meter& meter, Index staging_bytes, bool urgent);

  Queue& queue() { return *queue_; }
  Meter& meter() { return meter_; }

  /// Pieces are made of whole chunks, counted from the array's start, if one fits the staging buffers.
  void upload(const View& to, const PieceHandler& read, const Coords& chunk = {});
  /// `write` may change the buffer.
  void download(const View& from, const PieceHandler& write, const Coords& chunk = {});

  /// These move one piece to or from staging memory, by the time of the queue's next finish().
  void fetch(const View& from, std::byte* staging);
  void deliver(std::byte* staging, const View& to);

 private:
  BoxGrid pieces_of(const View& view, Coords chunk) const;
  std::byte* slot(int number);

  Device& device_;
  Meter& meter_;
  Index staging_bytes_;
  Memory staging_;
  Memory landing_;  ///< on a GPU, where pieces are packed and unpacked
  std::unique_ptr<Queue> queue_;
  int next_slot_ = 0;
};

}  // namespace slabflow
