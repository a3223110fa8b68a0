#include "core/base/checksum.hpp"

#include <numeric>

#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
uint64_t sum_row(T* row, Index length, Index first_index, Index index_step) {
  uint64_t total = 0;
  with_vector_bytes([=, result = &total]<long Bytes> {
    if constexpr (is_float<T>) {
      for (Index i = 0; i < length; ++i) row[i] = is_nan(row[i]) ? quiet_nan<T>() : row[i];
    }
    uint64_t sum = 0;
    uint64_t salt = static_cast<uint64_t>(first_index + 1) * golden_gamma;
    const uint64_t salt_step = static_cast<uint64_t>(index_step) * golden_gamma;
#pragma omp simd simdlen(Bytes / sizeof(T)) reduction(+ : sum) linear(salt : salt_step)
    for (Index i = 0; i < length; ++i) {
      sum += mix_bits(bits_as<BitsOf<T>>(row[i]) + salt);
      salt += salt_step;
    }
    *result = sum;
  });
  return total;
}

}  // namespace

uint64_t unify_nans_and_sum(const View& dense, const Coords& shape) {
  const Coords weights = dense_strides(shape);
  const Index first = std::inner_product(weights.begin(), weights.end(), dense.box.lo.begin(), Index{0});
  std::vector<Operand> operands(2);
  std::ranges::copy(dense.strides, operands[0].strides);
  std::ranges::copy(weights, operands[1].strides);
  const RowWalk walk(dense.box.shape().data(), shape.size(), std::move(operands));
  uint64_t sum = 0;
  // The two parts of complex elements count as two elements each.
  const Index parts = is_complex(dense.dtype) ? 2 : 1;
  with_type(part_type_of(dense.dtype), [&](auto zero) {
    walk.for_each_row([&](const Index* offsets) {
      auto* row = reinterpret_cast<decltype(zero)*>(dense.data) + parts * offsets[0];
      if (parts == 1 || walk.step(1) == 1) {
        sum += sum_row(row, parts * walk.row_length(), parts * (first + offsets[1]), walk.step(1));
        return;
      }
      for (Index i = 0; i < walk.row_length(); ++i)
        sum += sum_row(row + parts * i, parts, parts * (first + offsets[1] + i * walk.step(1)), 1);
    });
  });
  return sum;
}

}  // namespace slabflow
