// The blocks that a filter lays out in its workspace, and loops over their rows.
#pragma once

#include "plugins/filter/reach.hpp"
#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {

Index offset_in(const Block& block, const Offset& offset);

/// Gives a view of the block's memory that also covers a reach around it.
Block grown(const Block& block, const Reach& reach);

/// Gives a view of the block's memory that covers the box of `other`.
Block at_box_of(const Block& block, const Block& other);

/// Hands out a workspace from its start.
class Workspace {
 public:
  explicit Workspace(const Call& call) : next_(static_cast<std::byte*>(call->workspace)) {}

  static Index bytes_for(Index bytes) { return round_up(bytes, 256); }
  /// Gives the bytes of a buffer with this shape and reach.
  static Index bytes_for(const Index* shape, int ndim, const Reach& reach, DType dtype);

  void* take(Index bytes) { return std::exchange(next_, next_ + bytes_for(bytes)); }
  /// A buffer for the box of `block`, aligned by the global index as the runtime's are.
  Block take(const Block& block, DType dtype);

 private:
  std::byte* next_;
};

/// Calls body(to, from, length) for each contiguous run of two blocks of one shape.
template <class To, class From, class Body>
void for_each_run(const Block& to, const Block& from, Body&& body) {
  const RowWalk walk(to.shape, to.ndim, {operand_of(to), operand_of(from)});
  const Index run = walk.step(0) == 1 && walk.step(1) == 1 ? walk.row_length() : 1;
  walk.for_each_row([&](const Index* offsets) {
    for (Index i = 0; i < walk.row_length(); i += run) {
      body(static_cast<To*>(to.data) + offsets[0] + i * walk.step(0),
           static_cast<const From*>(from.data) + offsets[1] + i * walk.step(1), run);
    }
  });
}

/// The same, with the body's loops vectorized.
template <class To, class From, class Body>
void for_each_row(const Block& to, const Block& from, Body body) {
  for_each_run<To, From>(to, from, [&](To* target, const From* source, Index length) {
    vectorized([=] { body(target, source, length); });
  });
}

/// The input in a real type, with its reach readable: itself if it has that type, else a copy in the workspace.
Block as_real(const Block& input, const Reach& reach, DType real, Workspace& workspace);

template <class Body>
void with_real_type(DType dtype, Body&& body) {
  if (dtype == SLABFLOW_FLOAT32) return body(float{});
  body(double{});
}

}  // namespace slabflow
