#include "plugins/filter/buffers.hpp"

namespace slabflow {
namespace {

constexpr double largest_size = 1 << 20;
constexpr Index slack_bytes = 2 * Index{SLABFLOW_READ_SLACK};

template <class T>
using KeyOf = Either<sizeof(T) <= 2, int16_t, Either<sizeof(T) == 4, int32_t, int64_t>>;

/// Turns the bits of an element into its key, and back.
template <class T>
KeyOf<T> flipped(KeyOf<T> bits) {
  using Key = KeyOf<T>;
  if constexpr (is_float<T>) return bits ^ ((bits >> digits<Key>)&highest<Key>);
  return is_signed<T> || sizeof(T) == 1 ? bits : static_cast<Key>(bits ^ lowest<Key>);
}

}  // namespace

Reach Reach::of_sizes(const Request& request) {
  Reach reach;
  for (int axis = 0; axis < request.input().ndim; ++axis) {
    const auto size = static_cast<int>(request.integer("size", axis));
    reach.before.at(axis) = size / 2;
    reach.after.at(axis) = size - 1 - size / 2;
  }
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

Index offset_in(const Block& block, const Offset& offset) {
  Index sum = 0;
  for (int axis = 0; axis < block.ndim; ++axis) sum += offset.at(axis) * block.strides[axis];
  return sum;
}

Block grown(const Block& block, const Reach& reach) {
  Block box = block;
  for (int axis = 0; axis < block.ndim; ++axis) {
    box.origin[axis] -= reach.before.at(axis);
    box.shape[axis] += reach.size(axis) - 1;
  }
  return at_box_of(block, box);
}

Block at_box_of(const Block& block, const Block& other) {
  Block moved = block;
  Index distance = 0;
  for (int axis = 0; axis < block.ndim; ++axis) {
    distance += (other.origin[axis] - block.origin[axis]) * block.strides[axis];
    moved.origin[axis] = other.origin[axis];
    moved.shape[axis] = other.shape[axis];
  }
  moved.data = static_cast<std::byte*>(block.data) + distance * bytes_of(block.dtype);
  return moved;
}

Index Workspace::bytes_for(const Index* shape, int ndim, const Reach& reach, DType dtype) {
  Index bytes = bytes_of(dtype);
  for (int axis = 0; axis < ndim; ++axis) {
    const Index length = shape[axis] + reach.size(axis) - 1;
    const Index alignment = axis + 1 == ndim ? row_alignment(length) : 1;
    bytes *= round_up(length + alignment - 1, alignment);
  }
  return bytes_for(bytes + 2 * slack_bytes);
}

Block Workspace::take(const Block& block, DType dtype) {
  const int last = block.ndim - 1;
  const Index alignment = row_alignment(block.shape[last]);
  const Index lead = block.origin[last] - round_down(block.origin[last], alignment);
  Block buffer = block;
  buffer.dtype = dtype;
  buffer.data = static_cast<std::byte*>(take(bytes_for(block.shape, block.ndim, {}, dtype))) + slack_bytes +
                lead * bytes_of(dtype);
  Index stride = 1;
  for (int axis = last; axis >= 0; --axis) {
    buffer.strides[axis] = stride;
    stride *= axis == last ? round_up(lead + block.shape[last], alignment) : block.shape[axis];
  }
  return buffer;
}

Block as_real(const Block& input, const Reach& reach, DType real, Workspace& workspace) {
  if (input.dtype == real) return input;
  const Block source = grown(input, reach);
  const Block copy = workspace.take(source, real);
  with_real_type(real, [&](auto real_zero) {
    with_type(input.dtype, [&](auto zero) {
      using Real = decltype(real_zero);
      using T = Stored<decltype(zero)>;
      for_each_row<Real, T>(copy, source, [](Real* to, const T* from, Index length) { std::copy_n(from, length, to); });
    });
  });
  return at_box_of(copy, input);
}

DType key_type_of(DType dtype) {
  return with_type(dtype, [](auto zero) { return dtype_of<KeyOf<decltype(zero)>>; });
}

bool to_keys(const Block& to, const Block& from, bool nan_is_greatest) {
  bool any_nan = false;
  with_type(from.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    using Key = KeyOf<T>;
    const Key of_nan = nan_is_greatest ? highest<Key> : lowest<Key>;
    for_each_row<Key, T>(to, from, [=, &any_nan](Key* keys, const T* elements, Index length) {
      Key found = 0;
      for (Index i = 0; i < length; ++i) {
        if constexpr (is_float<T>) {
          const Key nan = is_nan(elements[i]) ? -1 : 0;
          keys[i] = (flipped<T>(bits_as<Key>(elements[i])) & ~nan) | (of_nan & nan);
          found |= nan;
        } else {
          keys[i] = flipped<T>(static_cast<Key>(elements[i]));  // NOLINT(bugprone-signed-char-misuse)
        }
      }
      any_nan = any_nan || found != 0;
    });
  });
  return any_nan;
}

void from_keys(const Block& to, const Block& from, bool keeps_nan) {
  with_type(to.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    using Key = KeyOf<T>;
    for_each_row<T, Key>(to, from, [keeps_nan](T* elements, const Key* keys, Index length) {
      const auto element = [=](Index i) {
        if constexpr (is_float<T>) {
          return bits_as<T>(flipped<T>(keys[i]));
        } else {
          return static_cast<T>(flipped<T>(keys[i]));
        }
      };
      if (is_float<T> && keeps_nan) {
        for (Index i = 0; i < length; ++i) elements[i] = is_nan(elements[i]) ? elements[i] : element(i);
      } else {
        for (Index i = 0; i < length; ++i) elements[i] = element(i);
      }
    });
  });
}

}  // namespace slabflow
