// 3x3 and 5x5 medians on the CPU, from networks that are compiled in.
#include "plugins/filter/median.hpp"
// write_networks.cpp generates this header, which needs the one above.
#include "fixed_networks.hpp"

namespace slabflow {
namespace {

constexpr Index widest_vector_bytes = 64;
/// Rows come from memory, and the processor does not foresee so many of them at once.
constexpr Index prefetched_bytes = 512;

/// The last vector of a row, and the last rows of a plane, overlap those before.
template <int Size, Index Bytes, class T>
SLABFLOW_INLINE void run_plane(T* out, Index out_stride, const T* in, Index in_stride, Index rows, Index columns) {
  using Vector [[gnu::vector_size(Bytes)]] = T;
  constexpr Index lanes = Bytes / sizeof(T);
  for (Index next_row = 0; next_row < rows; next_row += network_rows) {
    const Index row = std::min(next_row, rows - network_rows);
    for (Index next_column = 0; next_column < columns; next_column += lanes) {
      const Index column = std::min(next_column, columns - lanes);
      const T* from = in + row * in_stride + column;
      T* to = out + row * out_stride + column;
      for (int y = 0; y < network_rows; ++y) {
        __builtin_prefetch(from + (y + Size / 2) * in_stride + prefetched_bytes / sizeof(T));
        __builtin_prefetch(to + y * out_stride + prefetched_bytes / sizeof(T), 1);
      }
      run_network<Size, Vector>(
          [=](Vector& x, Index y, Index shift) { std::memcpy(&x, from + y * in_stride + shift, Bytes); },
          [=](const Vector& x, Index y) { std::memcpy(to + y * out_stride, &x, Bytes); });
    }
  }
}

template <int Size, class T>
void run_planes(const Block& output, const Block& input) {
  const int row_axis = output.ndim - 2;
  for_each_offset(output.shape, row_axis, [&](const Offset& plane) {
    with_vector_bytes([&]<Index Bytes> {
      run_plane<Size, Bytes>(static_cast<T*>(output.data) + offset_in(output, plane), output.strides[row_axis],
                             static_cast<const T*>(input.data) + offset_in(input, plane), input.strides[row_axis],
                             output.shape[row_axis], output.shape[row_axis + 1]);
    });
  });
}

bool holds_nan_or_minus_zero(const Block& block) {
  bool found = false;
  for_each_row<int32_t, int32_t>(block, block, [&found](int32_t* /*same*/, const int32_t* bits, Index length) {
    int32_t greatest_magnitude = 0;
    int32_t least = 0;
    for (Index i = 0; i < length; ++i) {
      greatest_magnitude = greater(greatest_magnitude, bits[i] & highest<int32_t>);
      least = lesser(least, bits[i]);
    }
    found = found || greatest_magnitude > 0x7f800000 || least == lowest<int32_t>;
  });
  return found;
}

template <class T>
bool run_either_size(const Block& output, const Block& input, int size) {
  (size == 3 ? run_planes<3, T> : run_planes<5, T>)(output, input);
  return true;
}

}  // namespace

bool try_fixed_network(const Block& output, const Block& input, const Reach& window) {
  const int last = output.ndim - 1;
  const int size = window.size(last);
  if (last == 0 || (size != 3 && size != 5) || window.size(last - 1) != size || window.volume() != Index{size} * size)
    return false;
  if (output.shape[last - 1] < network_rows || output.shape[last] * bytes_of(output.dtype) < widest_vector_bytes)
    return false;
  switch (output.dtype) {
    case SLABFLOW_BOOL:
    case SLABFLOW_UINT8: return run_either_size<uint8_t>(output, input, size);
    case SLABFLOW_INT16: return run_either_size<int16_t>(output, input, size);
    case SLABFLOW_UINT16: return run_either_size<uint16_t>(output, input, size);
    // These networks cannot order NaN and -0. The input is searched for them afterwards, when it is in the cache.
    case SLABFLOW_FLOAT32:
      return run_either_size<float>(output, input, size) && !holds_nan_or_minus_zero(grown(input, window));
    default: return false;
  }
}

}  // namespace slabflow
