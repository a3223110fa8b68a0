// Blocks that a filter lays out in its workspace.
#pragma once

#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"
#include "slabflow/private/stencil.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {

extern const slabflow_source filter_headers[];

/// How far a window goes beyond its element.
struct Reach {
  Offset before{};
  Offset after{};

  /// An even size has its extra element before the centre, as in SciPy.
  static Reach of_sizes(const Request& request);
  int size(int axis) const { return before.at(axis) + after.at(axis) + 1; }
  Index volume() const {
    Index volume = 1;
    for (int axis = 0; axis < max_axes; ++axis) volume *= size(axis);
    return volume;
  }
  Reach operator+(const Reach& other) const;
  void declare(Signature& signature) const;
};

/// The required option `size`.
Option size_option();

/// Declares a result of the input's shape, in its real type.
void declare_real_result(const Request& request, Signature& signature);

/// A stencil whose term 1 is the input in the type `sum`, unless it has that type already. Gives that term too.
std::pair<Stencil, int> begin_stencil(DType input, DType sum);

Index offset_in(const Block& block, const Offset& offset);

/// The same memory, with a reach around it.
Block grown(const Block& block, const Reach& reach);

/// The same memory, seen through the box of another block.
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

/// Calls body(offset) for each position of the first `axes` axes of a shape, in C order.
template <class Length, class Body>
void for_each_offset(const Length* shape, int axes, Body&& body) {
  if (std::count(shape, shape + axes, 0) > 0) return;
  Offset offset{};
  for (int axis = 0; axis >= 0;) {
    body(std::as_const(offset));
    for (axis = axes - 1; axis >= 0 && ++offset.at(axis) == shape[axis]; --axis) offset.at(axis) = 0;
  }
}

/// The input in a real type, with its reach readable: itself if it has that type, else a copy in the workspace.
Block as_real(const Block& input, const Reach& reach, DType real, Workspace& workspace);

/// Order filters on the CPU work on signed integers of 16, 32 or 64 bits that sort as the elements do.
DType key_type_of(DType dtype);

/// Writes the keys of `from` to `to`. Every NaN gets the greatest key or the least. Says whether there was one.
bool to_keys(const Block& to, const Block& from, bool nan_is_greatest);

/// The reverse. With `keeps_nan`, a NaN that is already in `to` stays.
void from_keys(const Block& to, const Block& from, bool keeps_nan);

/// Calls `body` with a zero of this key type.
template <class Body>
void with_key_type(DType dtype, Body&& body) {
  if (dtype == SLABFLOW_INT16) return body(int16_t{});
  if (dtype == SLABFLOW_INT32) return body(int32_t{});
  body(int64_t{});
}

template <class Body>
void with_real_type(DType dtype, Body&& body) {
  if (dtype == SLABFLOW_FLOAT32) return body(float{});
  body(double{});
}

}  // namespace slabflow
