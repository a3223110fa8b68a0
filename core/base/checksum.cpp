#include "core/base/checksum.hpp"

#include <numeric>

#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
uint64_t sum_row(T* row, Index length, Index first_index, Index index_step) {
  uint64_t total = 0;
  vectorized([=, result = &total] {
    if constexpr (is_float<T>) {
      for (Index i = 0; i < length; ++i) row[i] = is_nan(row[i]) ? quiet_nan<T>() : row[i];
    }
    uint64_t sum = 0;
    uint64_t salt = static_cast<uint64_t>(first_index + 1) * golden_gamma;
    for (Index i = 0; i < length; ++i, salt += static_cast<uint64_t>(index_step) * golden_gamma) {
      sum += mix_bits(bits_as<BitsOf<T>>(row[i]) + salt);
    }
    *result = sum;
  });
  return total;
}

}  // namespace

uint64_t settle_and_sum(const View& dense, const Coords& shape) {
  const Coords weights = dense_strides(shape);
  const Index first = std::inner_product(weights.begin(), weights.end(), dense.box.lo.begin(), Index{0});
  std::vector<Operand> operands(2);
  std::ranges::copy(dense.strides, operands[0].strides);
  std::ranges::copy(weights, operands[1].strides);
  const RowWalk walk(dense.box.shape().data(), shape.size(), std::move(operands));
  uint64_t sum = 0;
  with_type(dense.dtype, [&](auto zero) {
    walk.for_each_row([&](const Index* offsets) {
      sum += sum_row(reinterpret_cast<decltype(zero)*>(dense.data) + offsets[0], walk.row_length(), first + offsets[1],
                     walk.step(1));
    });
  });
  return sum;
}

}  // namespace slabflow
