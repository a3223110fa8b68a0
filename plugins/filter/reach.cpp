#include "plugins/filter/reach.hpp"

namespace slabflow {
namespace {

constexpr double largest_size = 1 << 20;

}  // namespace

Reach Reach::of_sizes(const Request& request) {
  Reach reach;
  for (int axis = 0; axis < request.input().ndim; ++axis)
    reach.set_size(axis, static_cast<int>(request.integer("size", axis)));
  double volume = 1;
  for (int axis = 0; axis < max_axes; ++axis) volume *= reach.size(axis);
  if (volume > 0x1p28) throw OptionError("size", "the window is too large: it may have 2^28 elements at most");
  return reach;
}

Reach Reach::operator+(const Reach& other) const {
  Reach sum = *this;
  for (int axis = 0; axis < max_axes; ++axis) {
    sum.before.at(axis) += other.before.at(axis);
    sum.after.at(axis) += other.after.at(axis);
  }
  return sum;
}

void Reach::declare(Signature& signature) const {
  for (int axis = 0; axis < max_axes; ++axis) signature.reach(axis, before.at(axis), after.at(axis));
}

Option size_option() {
  return {.name = "size",
          .kind = SLABFLOW_OPTION_INTEGER,
          .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
          .minimum = 1,
          .maximum = largest_size,
          .help = "The length of the window, in elements.",
          .neutral_text = "1"};
}

void declare_real_result(const Request& request, Signature& signature) {
  Array result = request.input();
  result.dtype = result.real_dtype;
  signature.result(result);
}

std::pair<Stencil, int> begin_stencil(DType input, DType sum) {
  Stencil stencil{{filter_headers, "plugins/filter/arithmetic.hpp"}};
  const int term = input == sum
                       ? Stencil::input
                       : stencil.add(sum, joined("read_as<Reading::whole, ", sum, ">($0)"), {{Stencil::input}});
  return {stencil, term};
}

}  // namespace slabflow
