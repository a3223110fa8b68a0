#include "core/data/exchange.hpp"

namespace slabflow {

void ExchangeBuffers::allocate(RankContext& rank, Index piece_bytes, bool device_messages) {
  mover.emplace(rank.device, rank.meter, piece_bytes, true);
  bytes = 2 * piece_bytes;
  staging = rank.device.allocate_staging(bytes);
  if (device_messages) on_device = rank.device.allocate(bytes);
}

Exchange::Exchange(const Redistribution& what, int rank, int ranks, Index piece_bytes) : dtype_(what.dtype) {
  const std::optional<Box> own = what.wanted(rank);
  for (int peer = 0; peer < ranks; ++peer) {
    add_pieces(what, peer, rank, own, piece_bytes);
    if (peer != rank) add_pieces(what, rank, peer, what.wanted(peer), piece_bytes);
  }
  // All ranks follow one order, so the earliest piece that is not done is in the current batch of both its ranks,
  // and batches cannot deadlock. By distance, so that no rank is everyone's first partner.
  std::ranges::sort(pieces_, {}, [&](const Piece& piece) {
    return std::tuple(piece.number, (piece.receiver - piece.sender + ranks) % ranks, piece.sender);
  });
}

void Exchange::add_pieces(const Redistribution& what, int sender, int receiver, const std::optional<Box>& wanted,
                          Index piece_bytes) {
  if (!wanted || wanted->empty()) return;
  const std::vector<PeriodicPiece> periods = periodic_pieces(*wanted, what.shape);
  const Coords ones = Coords::filled(what.shape.size(), 1);
  Index number = 0;
  for (const Box& held : what.held(sender)) {
    for (const PeriodicPiece& period : periods) {
      const Box common = intersection(held, period.inside);
      if (common.empty() || (what.in_place && sender == receiver && period.inside == period.extended)) continue;
      const BoxGrid grid(common, contiguous_cell(common.shape(), ones, piece_bytes / bytes_of(dtype_)));
      for (Index i = 0; i < grid.size(); ++i) {
        PeriodicPiece place{grid[i], grid[i]};
        for (int axis = 0; axis < ones.size(); ++axis) {
          place.extended.lo[axis] += period.extended.lo[axis] - period.inside.lo[axis];
          place.extended.hi[axis] += period.extended.lo[axis] - period.inside.lo[axis];
        }
        pieces_.push_back({number++, sender, receiver, place});
      }
    }
  }
}

void Exchange::run(RankContext& rank, ExchangeBuffers& buffers, const BoxReader* from, Store* to) const {
  Transfer transfer(rank, buffers);
  transfer.add(*this, from, to);
  transfer.finish();
}

void Exchange::queue_copies(Queue& queue, const BoxReader& from, const Store& to) const {
  for (const Piece& piece : pieces_)
    queue.copy(from.in_backend()->at(piece.place.inside), to.in_backend()->at(piece.place.extended));
}

void Transfer::add(const Exchange& exchange, const BoxReader* from, Store* to) {
  if (!exchange.pieces_.empty()) legs_.push_back({&exchange, from, to});
}

bool Transfer::goes_from_device(const Leg& leg) const {
  return buffers_.on_device && (leg.from == nullptr || leg.from->in_backend() != nullptr) &&
         (leg.to == nullptr || leg.to->in_backend() != nullptr);
}

void Transfer::begin() {
  if (batch_ || leg_ == legs_.size()) return;
  const TraceRange range("exchange");
  Batch& batch = batch_.emplace(Batch{.is_on_device = goes_from_device(legs_[leg_]), .start = Meter::now()});
  batch.room = std::span((batch.is_on_device ? buffers_.on_device : buffers_.staging).get(), buffers_.bytes);
  while (leg_ < legs_.size() && goes_from_device(legs_[leg_]) == batch.is_on_device &&
         pack(legs_[leg_], legs_[leg_].exchange->pieces_[piece_], batch)) {
    if (++piece_ == legs_[leg_].exchange->pieces_.size()) std::tie(leg_, piece_) = std::pair(leg_ + 1, 0);
  }
  rank_.error.attempt([&] { buffers_.mover->queue().finish(); });
  batch.requests = rank_.comm.begin_transfer(batch.sends, batch.receives);
}

bool Transfer::pack(const Leg& leg, const Exchange::Piece& piece, Batch& batch) {
  const DType dtype = leg.exchange->dtype_;
  const PeriodicPiece& place = piece.place;
  const auto size = static_cast<size_t>(place.inside.volume() * bytes_of(dtype));
  if (size > batch.room.size()) return false;
  Mover& mover = *buffers_.mover;
  const bool stays = piece.sender == piece.receiver;
  if (stays && leg.from->in_backend() != nullptr && leg.to->in_backend() != nullptr) {
    rank_.error.attempt([&] {
      mover.queue().copy(leg.from->in_backend()->at(place.inside), leg.to->in_backend()->at(place.extended));
    });
    return true;
  }
  // The next piece may have the widest type.
  const std::span<std::byte> dense = batch.room.first(size);
  batch.room = batch.room.subspan(
      std::min<size_t>(round_up(std::ssize(dense), bytes_of(SLABFLOW_COMPLEX128)), batch.room.size()));
  if (piece.receiver == rank_.comm.rank())
    batch.arrivals.emplace_back(leg.to, View::dense(dense.data(), dtype, place.extended));
  if (piece.sender != rank_.comm.rank()) {
    batch.received_bytes += std::ssize(dense);
    batch.receives.push_back({piece.sender, dense});
    return true;
  }
  if (!stays) batch.sends.push_back({piece.receiver, dense});
  rank_.error.attempt([&] {
    if (leg.from->in_backend() == nullptr) return leg.from->get(mover, place.inside, dense.data());
    const View source = leg.from->in_backend()->at(place.inside);
    if (batch.is_on_device) return mover.queue().copy(source, View::dense(dense.data(), dtype, source.box));
    mover.fetch(source, dense.data());
  });
  return true;
}

void Transfer::unpack(Batch& batch) {
  const TraceRange range("exchange");
  batch.requests.wait();
  Mover& mover = *buffers_.mover;
  rank_.error.attempt([&] {
    for (const auto& [to, arrival] : batch.arrivals) {
      if (batch.is_on_device) {
        mover.queue().copy(arrival, to->in_backend()->at(arrival.box));
      } else if (to->in_backend() != nullptr) {
        mover.deliver(arrival.data, to->in_backend()->at(arrival.box));
      } else {
        to->put(mover, arrival.box, arrival.data);
      }
    }
    mover.queue().finish();
  });
  mover.meter().add(Phase::exchange, batch.start, Meter::now(), batch.received_bytes);
}

void Transfer::finish() {
  for (begin(); batch_; begin()) {
    unpack(*batch_);
    batch_.reset();
  }
}

}  // namespace slabflow
