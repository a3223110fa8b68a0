#include "io/read/chunked_source.hpp"

#include "core/base/error.hpp"

namespace slabflow {

ChunkedSource::ChunkedSource(const Opening& opening, SourceInfo info)
    : info_(std::move(info)), cache_(opening.cache), number_(cache_->number_of(opening.file + '\0' + info_.dataset)) {
  Coords counts;
  for (int axis = 0; axis < info_.shape.size(); ++axis)
    counts.push_back(ceil_div(info_.shape[axis], info_.chunk[axis]));
  grid_strides_ = dense_strides(counts);
  info_.chunk_bytes = info_.chunk.product() * bytes_of(info_.dtype);
}

Coords contiguous_chunk(const Coords& shape, Index elements) {
  Coords chunk = contiguous_cell(shape, Coords::filled(shape.size(), 1), elements);
  for (int axis = 0; axis < shape.size(); ++axis) chunk[axis] = std::max<Index>(std::min(chunk[axis], shape[axis]), 1);
  return chunk;
}

Index ChunkedSource::first_flat_index(const Box& box) const {
  Index first = 0;
  for (int axis = 0; axis < box.axes(); ++axis) first = first * info_.shape[axis] + box.lo[axis];
  return first;
}

void ChunkedSource::read(const Region& region, std::byte* to) const {
  read_chunks(region, View::dense(to, info_.dtype, Box::whole(region.count)), {});
}

/// Recurses over the axes: `origin` is the start of the chunk along those that are chosen so far. The box of `to`
/// counts positions in the region.
void ChunkedSource::read_chunks(const Region& region, const View& to, Coords origin) const {
  const int axis = origin.size();
  if (axis < region.count.size()) {
    origin.push_back(0);
    for (Index position = 0; position < region.count[axis];) {
      origin[axis] = round_down(region.start[axis] + position * region.step[axis], info_.chunk[axis]);
      const Index end = std::min(ceil_div(origin[axis] + info_.chunk[axis] - region.start[axis], region.step[axis]),
                                 region.count[axis]);
      read_chunks(region, to.at(to.box.with_range(axis, std::exchange(position, end), end)), origin);
    }
    return;
  }

  const Box whole = Box{origin, origin}.grown(Coords::filled(axis, 0), info_.chunk);
  Index chunk_number = 0;
  for (int i = 0; i < axis; ++i) chunk_number += origin[i] / info_.chunk[i] * grid_strides_[i];
  const auto fill = [&](Buffer& chunk, DecodeBuffers& buffers) {
    const View view = View::dense(chunk.resize(info_.chunk_bytes), info_.dtype, whole);
    decode(view.at(intersection(whole, Box::whole(info_.shape))), buffers);
    cache_->decoded_bytes += info_.chunk_bytes;
  };
  cache_->with_chunk({number_, chunk_number}, fill, [&](const std::byte* chunk) {
    copy_out(View::dense(const_cast<std::byte*>(chunk), info_.dtype, whole), region.part(to.box), to);
  });
}

}  // namespace slabflow
