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

void Exchange::run(RankContext& rank, ExchangeBuffers& buffers, const Holder* from, Store* to) const {
  const TraceRange range("exchange");
  for (size_t next = 0; next < pieces_.size();) next = run_batch(next, rank, buffers, from, to);
}

void Exchange::queue_copies(Queue& queue, const Holder& from, const Store& to) const {
  for (const Piece& piece : pieces_)
    queue.copy(from.in_backend()->at(piece.place.inside), to.in_backend()->at(piece.place.extended));
}

size_t Exchange::run_batch(size_t first, RankContext& rank, ExchangeBuffers& buffers, const Holder* from,
                           Store* to) const {
  const double start = Meter::now();
  Mover& mover = *buffers.mover;
  const bool direct = buffers.on_device && (from == nullptr || from->in_backend() != nullptr) &&
                      (to == nullptr || to->in_backend() != nullptr);
  std::span<std::byte> buffer((direct ? buffers.on_device : buffers.staging).get(), buffers.bytes);
  std::vector<Message> sends;
  std::vector<Message> receives;
  std::vector<View> arrivals;
  Index bytes = 0;
  size_t next = first;
  for (; next < pieces_.size(); ++next) {
    const Piece& piece = pieces_[next];
    const auto size = static_cast<size_t>(piece.place.inside.volume() * bytes_of(dtype_));
    if (size > buffer.size()) break;
    const std::span<std::byte> dense = buffer.first(size);
    const bool stays = piece.sender == piece.receiver;
    if (stays && from->in_backend() != nullptr && to->in_backend() != nullptr) {
      rank.error.attempt([&] {
        mover.queue().copy(from->in_backend()->at(piece.place.inside), to->in_backend()->at(piece.place.extended));
      });
      continue;
    }
    buffer = buffer.subspan(std::min<size_t>(round_up(std::ssize(dense), sizeof(Index)), buffer.size()));
    if (piece.sender != rank.comm.rank()) bytes += std::ssize(dense);
    if (piece.receiver == rank.comm.rank()) arrivals.push_back(View::dense(dense.data(), dtype_, piece.place.extended));
    if (piece.sender != rank.comm.rank()) {
      receives.push_back({piece.sender, dense});
      continue;
    }
    if (!stays) sends.push_back({piece.receiver, dense});
    rank.error.attempt([&] {
      if (from->in_backend() == nullptr) return from->get(mover, piece.place.inside, dense.data());
      const View source = from->in_backend()->at(piece.place.inside);
      if (direct) return mover.queue().copy(source, View::dense(dense.data(), dtype_, source.box));
      mover.fetch(source, dense.data());
    });
  }
  rank.error.attempt([&] { mover.queue().finish(); });
  rank.comm.transfer(sends, receives);
  rank.error.attempt([&] {
    for (const View& arrival : arrivals) {
      if (direct) {
        mover.queue().copy(arrival, to->in_backend()->at(arrival.box));
      } else if (to->in_backend() != nullptr) {
        mover.deliver(arrival.data, to->in_backend()->at(arrival.box));
      } else {
        to->put(mover, arrival.box, arrival.data);
      }
    }
    mover.queue().finish();
  });
  mover.meter().add(Phase::exchange, start, Meter::now(), bytes);
  return next;
}

}  // namespace slabflow
