#include "plugins/arithmetic/add.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

constexpr Index piece_length = 512;

struct alignas(64) Piece {
  std::array<std::byte, piece_length * sizeof(double)> bytes;
};

struct Stretch {
  const void* data;
  DType dtype;
  Index step;
};

/// The stretch as contiguous elements of type T, in `spare` unless it is that already.
template <class T>
const T* widened(const Stretch& from, Index count, Piece& spare) {
  if (from.dtype == dtype_of<T> && from.step == 1) return static_cast<const T*>(from.data);
  T* to = reinterpret_cast<T*>(spare.bytes.data());
  with_type(from.dtype, [&](auto zero) {
    // A sum's type is never narrower than its terms', except that reals take any number.
    if constexpr (is_float<T> || (!is_float<decltype(zero)> && sizeof(zero) <= sizeof(T))) {
      vectorized([=, source = static_cast<const decltype(zero)*>(from.data), step = from.step] {
        if (step == 1) {
          for (Index i = 0; i < count; ++i) to[i] = static_cast<T>(source[i]);  // NOLINT(bugprone-signed-char-misuse)
        } else {
          for (Index i = 0; i < count; ++i)
            to[i] = static_cast<T>(source[i * step]);  // NOLINT(bugprone-signed-char-misuse)
        }
      });
    }
  });
  return to;
}

void add_stretches(const Stretch& a, const Stretch& b, DType dtype, void* to, Index to_step, Index count) {
  with_type(dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (is_signed<T> && sizeof(T) > 1) {
      std::array<Piece, 2> spare;
      vectorized(
          [=, x = widened<T>(a, count, spare[0]), y = widened<T>(b, count, spare[1]), sum = static_cast<T*>(to)] {
            if (to_step == 1) {
              for (Index i = 0; i < count; ++i) sum[i] = wrapping_add(x[i], y[i]);
            } else {
              for (Index i = 0; i < count; ++i) sum[i * to_step] = wrapping_add(x[i], y[i]);
            }
          });
    }
  });
}

}  // namespace

void Add::run_cpu(const Call& call) const {
  const RowWalk rows = walk(call);
  std::array<Piece, 2> partial;
  rows.for_each_row([&](const Index* offsets) {
    for (Index done = 0; done < rows.row_length(); done += piece_length) {
      const auto address = [&](size_t operand, DType dtype) {
        return rows.operands()[operand].data + (offsets[operand] + done * rows.step(operand)) * bytes_of(dtype);
      };
      const auto input = [&](int i) {
        return Stretch{address(i + 1, call.input(i).dtype), call.input(i).dtype, rows.step(i + 1)};
      };
      Stretch sum = input(0);
      for (int i = 1; i < call.input_count(); ++i) {
        const DType dtype = partial_types_[i - 1];
        const bool last = i + 1 == call.input_count();
        void* to = last ? static_cast<void*>(address(0, dtype)) : partial.at(i % 2).bytes.data();
        add_stretches(sum, input(i), dtype, to, last ? rows.step(0) : 1,
                      std::min(piece_length, rows.row_length() - done));
        sum = {to, dtype, 1};
      }
    }
  });
}

}  // namespace slabflow
