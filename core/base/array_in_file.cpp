#include "core/base/array_in_file.hpp"

#include <cstring>

#include "slabflow/private/rows.hpp"

namespace slabflow {
namespace {

/// Walks a region of the file (operand 0) and a dense buffer (operand 1), and gives the region's first element.
std::pair<RowWalk, Index> walk_region(const Coords& shape, const Region& region) {
  const Coords in_file = dense_strides(shape);
  const Coords in_buffer = dense_strides(region.count);
  std::vector<Operand> operands(2);
  Index first = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    operands[0].strides[axis] = in_file[axis] * region.step[axis];
    operands[1].strides[axis] = in_buffer[axis];
    first += region.start[axis] * in_file[axis];
  }
  return {RowWalk(region.count.data(), shape.size(), std::move(operands)), first};
}

}  // namespace

void ArrayInFile::read(const Region& region, std::byte* to) const {
  // Reading over gaps up to this size costs less than a call for each piece.
  constexpr Index widest_gap = 4096;
  constexpr Index span_bytes = 256 << 10;
  const auto walked = walk_region(shape, region);
  const RowWalk& walk = walked.first;
  const Index size = bytes_of(dtype);

  // A piece is a row, or one element of a row that has gaps. Pieces are evenly spaced along the next axis out.
  const int outer = walk.axes() - (walk.step(0) == 1 ? 2 : 1);
  const Index piece = walk.step(0) == 1 ? walk.row_length() * size : size;
  const Index pieces = outer < 0 ? 1 : walk.extent(outer);
  const Index pitch = outer < 0 ? piece : walk.operands()[0].strides[outer] * size;
  const Index per_span = pitch - piece <= widest_gap ? std::max<Index>(span_bytes / std::max<Index>(pitch, 1), 1) : 1;
  std::vector<std::byte> span(std::min(per_span, pieces) > 1 ? std::min(per_span, pieces) * pitch : 0);

  Coords lines;
  for (int axis = 0; axis < outer; ++axis) lines.push_back(walk.extent(axis));
  const BoxGrid grid(Box::whole(lines), Coords::filled(lines.size(), 1));
  for (Index line = 0; line < grid.size(); ++line) {
    const Coords position = grid[line].lo;
    Index start = offset + walked.second * size;
    for (int axis = 0; axis < outer; ++axis) start += position[axis] * walk.operands()[0].strides[axis] * size;
    for (Index done = 0; done < pieces; done += per_span) {
      const Index count = std::min(per_span, pieces - done);
      file->read(count == 1 ? to : span.data(), (count - 1) * pitch + piece, start + done * pitch);
      for (Index i = 0; count > 1 && i < count; ++i) std::memcpy(to + i * piece, span.data() + i * pitch, piece);
      to += count * piece;
    }
  }
}

void ArrayInFile::write(const Box& box, const std::byte* from) const {
  for_each_run(box,
               [&](Index in_file, Index in_buffer, Index bytes) { file->write(from + in_buffer, bytes, in_file); });
}

void ArrayInFile::for_each_run(const Box& box, const std::function<void(Index, Index, Index)>& body) const {
  const auto walked = walk_region(shape, Region::of(box));
  const RowWalk& walk = walked.first;
  const Index size = bytes_of(dtype);
  const Index run = walk.step(0) == 1 ? walk.row_length() : 1;
  walk.for_each_row([&](const Index* offsets) {
    for (Index i = 0; i < walk.row_length(); i += run) {
      body(offset + (walked.second + offsets[0] + i * walk.step(0)) * size, (offsets[1] + i) * size, run * size);
    }
  });
}

}  // namespace slabflow
