#include "io/read/mosaic.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace slabflow {

std::vector<int> Mosaic::long_axes(const Coords& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

Mosaic::Mosaic(SourceInfo info, std::shared_ptr<ChunkCache> cache, std::optional<HostArray> fill, int axis)
    : info_(std::move(info)), cache_(std::move(cache)), fill_(std::move(fill)), axis_(axis) {
  info_.chunk = Coords::filled(info_.shape.size(), 1);
}

void Mosaic::include(const Piece& piece, const SourceInfo& own) {
  info_.include(own);
  if (piece.place.empty() || own.chunk_bytes <= info_.chunk_bytes) return;
  const std::vector<int> outer = long_axes(piece.place.shape());
  const std::vector<int> inner = long_axes(piece.from.shape());
  for (size_t i = 0; i < outer.size(); ++i) info_.chunk[outer[i]] = own.chunk[inner[i]];
  info_.chunk_bytes = own.chunk_bytes;
  info_.decoding_cost = own.decoding_cost;
}

void Mosaic::add(Piece piece) {
  if (piece.place.empty()) return;
  thickest_ = std::max(thickest_, piece.place.extent(axis_));
  by_start_.emplace(piece.place.lo[axis_], pieces_.size());
  pieces_.push_back(std::move(piece));
}

std::vector<size_t> Mosaic::pieces_in(const Region& region) const {
  std::vector<size_t> found;
  const auto end = by_start_.upper_bound(region.start[axis_] + (region.count[axis_] - 1) * region.step[axis_]);
  for (auto piece = by_start_.upper_bound(region.start[axis_] - thickest_); piece != end; ++piece) {
    if (!region.positions_in(pieces_[piece->second].place).empty()) found.push_back(piece->second);
  }
  std::ranges::sort(found);
  return found;
}

std::shared_ptr<Source> Mosaic::source_of(size_t piece) const {
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find(open_, piece, &decltype(open_)::value_type::first); found != open_.end()) {
    open_.splice(open_.end(), open_, found);
    return found->second;
  }
  lock.unlock();
  std::shared_ptr<Source> source = pieces_[piece].open();
  const SourceInfo& own = source->info();
  if (own.dtype != info_.dtype || own.shape.size() != pieces_[piece].from.axes() ||
      !Box::whole(own.shape).contains(pieces_[piece].from))
    fail("{} has changed during the run", own.files.at(0).string());
  lock.lock();
  if (std::ssize(open_) == most_open_files) open_.pop_front();
  return open_.emplace_back(piece, std::move(source)).second;
}

void Mosaic::read_piece(size_t piece, const Region& region, const View& to) const {
  const Box& place = pieces_[piece].place;
  const Box& from = pieces_[piece].from;
  const std::vector<int> outer = long_axes(place.shape());
  const std::vector<int> inner = long_axes(from.shape());
  Region own{from.lo, Coords::filled(from.axes(), 1), Coords::filled(from.axes(), 1)};
  for (size_t i = 0; i < outer.size(); ++i) {
    own.start[inner[i]] += region.start[outer[i]] - place.lo[outer[i]];
    own.step[inner[i]] = region.step[outer[i]];
    own.count[inner[i]] = region.count[outer[i]];
  }
  if (to.is_dense()) return source_of(piece)->read(own, to.data);
  Buffer dense;
  source_of(piece)->read(own, dense.resize(to.bytes()));
  copy_on_host(View::dense(dense.data(), to.dtype, to.box), to);
}

void Mosaic::read(const Region& region, std::byte* to) const {
  const View whole = View::dense(to, info_.dtype, Box::whole(region.count));
  if (whole.box.empty()) return;
  const std::vector<size_t> touched = pieces_in(region);
  if (fill_ && (touched.empty() || region.positions_in(pieces_[touched[0]].place) != whole.box))
    copy_on_host({fill_->view().data, whole.dtype, whole.box, Coords::filled(whole.box.axes(), 0)}, whole);
  for (const size_t piece : touched) {
    const Box positions = region.positions_in(pieces_[piece].place);
    read_piece(piece, region.part(positions), whole.at(positions));
  }
}

std::shared_ptr<Source> resized(const std::shared_ptr<Source>& source, const Coords& shape,
                                std::shared_ptr<ChunkCache> cache, std::optional<HostArray> fill) {
  SourceInfo info = source->info();
  const Box common = intersection(Box::whole(info.shape), Box::whole(shape));
  info.shape = shape;
  info.files.clear();
  info.chunk_bytes = 0;
  const auto mosaic = std::make_shared<Mosaic>(std::move(info), std::move(cache), std::move(fill));
  const Mosaic::Piece piece{common, common, [source] { return source; }};
  mosaic->include(piece, source->info());
  mosaic->add(piece);
  return mosaic;
}

}  // namespace slabflow
