// The reach of a window, and the other declarations that the filters share.
#pragma once

#include "slabflow/private/stencil.hpp"
#include "slabflow/private/text.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {

extern const slabflow_source filter_headers[];

/// How far a window goes beyond its element.
struct Reach {
  Offset before{};
  Offset after{};

  /// Gives the window that the option `size` asks for.
  static Reach of_sizes(const Request& request);
  /// An even length has its extra element before the centre, as in SciPy.
  void set_size(int axis, int length) {
    before.at(axis) = length / 2;
    after.at(axis) = length - 1 - length / 2;
  }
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
inline constexpr const char* real_result_help =
    "float32, or float64 if the input comes from float64 or from integers of 32 bits or more.";

/// Begins a stencil that converts its input to the type `sum`. Gives the stencil, and the term that holds the converted
/// input.
std::pair<Stencil, int> begin_stencil(DType input, DType sum);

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

}  // namespace slabflow
