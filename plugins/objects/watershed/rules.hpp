// The rules of a watershed for one element. Both back ends use them.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

/// The way downhill of an element that has no lower neighbour.
inline constexpr int16_t nowhere = -1;

/// Gives an integer that sorts as the value does. NaN gets the greatest one but for that which stands for outside the
/// mask.
template <class Height, class T>
SLABFLOW_INLINE Height height_of(T value) {
  // Adding 0 turns -0 into +0.
  return is_nan(value) ? highest<Height> - 1 : order_key(static_cast<T>(value + T{0}));
}

/// Lowers `least` to what an element with the ground `here` gets from a neighbour's value and ground. Values are levels
/// and grounds are heights, or with `CountsSteps`, values are steps and grounds are levels. `Lanes` is T or a vector of
/// T.
template <bool CountsSteps, class T, class Lanes>
SLABFLOW_INLINE void offer_to(Lanes& least, const Lanes& value, const Lanes& ground, const Lanes& here) {
  const Lanes unknown = Lanes{} + highest<T>;
  Lanes offer = value > here ? value : here;
  if constexpr (CountsSteps) {
    const Lanes step = value < unknown ? Lanes{} + 1 : Lanes{};
    const Lanes further = value + step;
    offer = here == unknown ? unknown : (ground < here ? Lanes{} : (ground == here ? further : unknown));
  }
  least = offer < least ? offer : least;
}

}  // namespace slabflow
