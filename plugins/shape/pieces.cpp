#include "plugins/shape/pieces.hpp"

#include <algorithm>

#include "slabflow/private/text.hpp"

namespace slabflow {

Block part_of(Block block, int axis, Index begin, Index end) {
  const Index first = std::clamp(begin, block.origin[axis], block.origin[axis] + block.shape[axis]);
  block.data =
      static_cast<char*>(block.data) + (first - block.origin[axis]) * block.strides[axis] * bytes_of(block.dtype);
  block.shape[axis] = std::max<Index>(std::min(end, block.origin[axis] + block.shape[axis]) - first, 0);
  block.origin[axis] = first;
  return block;
}

void Pieces::add(Signature& signature, const InputAccess& piece) {
  signature.access(piece);
  pieces_.push_back(piece);
}

void Pieces::add_grid(Signature& signature, const Array& input, const std::vector<std::vector<Stretch>>& by_axis) {
  Index count = 1;
  for (const std::vector<Stretch>& stretches : by_axis)
    count = std::min(count * std::ssize(stretches), most_pieces + 1);
  if (count > most_pieces)
    throw std::invalid_argument(joined("the result would be put together from over ", most_pieces,
                                       " pieces of the input, which is the limit; handle one axis in each step"));
  for (Index number = 0; number < count; ++number) {
    InputAccess piece(0, input);
    Index rest = number;
    for (int axis = 0; axis < input.ndim; ++axis) {
      const Stretch& stretch = by_axis[axis][rest % std::ssize(by_axis[axis])];
      rest /= std::ssize(by_axis[axis]);
      if (stretch.step == 0) piece.fix(axis, stretch.first);
      if (stretch.step != 0) piece.follow(axis, axis, stretch.step, stretch.first);
      piece.limit(axis, stretch.begin, stretch.end);
    }
    add(signature, piece);
  }
}

void Pieces::run_cpu(const Call& call) const {
  for (int i = 0; i < std::ssize(pieces_); ++i) {
    const InputAccess& piece = pieces_[i];
    const Block& input = call.input(i);
    if (input.data == nullptr) continue;
    Block to = call.output();
    for (int axis = 0; axis < to.ndim; ++axis) to = part_of(to, axis, piece.begin[axis], piece.end[axis]);
    call.copy(piece.seen_from(to, input), to);
  }
}

}  // namespace slabflow
