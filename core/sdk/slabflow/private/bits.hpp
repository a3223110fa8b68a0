// The host's side of bits.cuh. The header of each launcher here must include that one.
#pragma once

#include "slabflow/private/bits.cuh"
#include "slabflow/private/launcher.hpp"
#include "slabflow/private/rows.hpp"
#include "slabflow/private/workspace.hpp"

namespace slabflow {

/// The type that kernels load for elements of this one.
inline DType stored_type_of(DType dtype) { return dtype == SLABFLOW_BOOL ? SLABFLOW_UINT8 : dtype; }

/// The bits of an array or a block of this shape.
struct BitMask {
  int ndim = 0;
  std::array<Index, max_axes> strides{};  ///< in bits
  Index words_in_row = 0;
  Index word_count = 0;
  uint32_t* words = nullptr;

  BitMask(const Index* shape, int axes, WorkspaceLayout& memory)
      : ndim(axes), words_in_row(ceil_div(shape[axes - 1], 32)) {
    word_count = words_in_row;
    strides[ndim - 1] = 1;
    for (int axis = ndim - 2; axis >= 0; word_count *= shape[axis--]) strides[axis] = 32 * word_count;
    words = memory.take<uint32_t>(word_count);
  }

  Operand operand() const {
    Operand all{reinterpret_cast<char*>(words), {}};
    std::ranges::copy(strides, all.strides);
    return all;
  }
  Index bit_at(const Index* position) const {
    Index bit = 0;
    for (int axis = 0; axis < ndim; ++axis) bit += position[axis] * strides[axis];
    return bit;
  }

  /// Sets the bits of the elements that are not zero, or of those that are. Without a `corner` the block is all of the
  /// mask. Otherwise it lies there, and the mask must have been cleared before its first block.
  void pack(const Launcher& launcher, const Block& block, bool of_zeros, const Index* corner = nullptr) const {
    const Index first = corner != nullptr ? bit_at(corner) : 0;
    Packing packing{operand_of(block), operand(), {}, static_cast<uint32_t>(first % 32), 0, 0};
    packing.bits.data = reinterpret_cast<char*>(words + first / 32);
    std::copy_n(block.shape, ndim, packing.extents);
    packing.pieces_in_row = static_cast<uint32_t>(ceil_div(packing.lead + block.shape[ndim - 1], 1024));
    packing.pieces = static_cast<uint32_t>(packing.pieces_in_row * element_count(block.shape, ndim - 1));
    launcher.run(
        joined("pack_bits<", stored_type_of(block.dtype), ", ", ndim, ", ", of_zeros, ", ", corner != nullptr, ">"),
        Index{packing.pieces} * 32, packing);
  }

  /// The block has bools, and the mask's shape.
  void unpack(const Launcher& launcher, const Block& block) const {
    const RowWalk walk(block.shape, ndim, {operand_of(block), operand()});
    const Unpacking unpacking{walk.groups(0, block.dtype), walk.operands()[0], walk.operands()[1]};
    launcher.run(joined("unpack_bits<", walk.axes(), ", ", walk.is_vector(0, block.dtype, unpacking.grid), ">"),
                 unpacking.grid.count, unpacking);
  }
};

inline BitRanks ranks_for(Index words, WorkspaceLayout& memory) {
  return {memory.take<uint32_t>(words), memory.take<uint32_t>(ceil_div(words, BitRanks::chunk) + 1),
          static_cast<uint32_t>(words)};
}

/// Runs a function that calls rank_word, completes the ranks, and gives the number of bits that are set.
template <class Arguments>
Index rank_bits(const Launcher& launcher, const std::string& function, const Arguments& arguments,
                const BitRanks& ranks) {
  launcher.run(function, ranks.words, arguments, BitRanks::chunk);
  launcher.run("rank_chunks", 1, ranks, BitRanks::chunk);
  return launcher.fetch(ranks.before_chunk + ranks.chunks());
}

}  // namespace slabflow
