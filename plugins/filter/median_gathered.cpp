#include "plugins/filter/median.hpp"

namespace slabflow {

void gather_medians(const Block& output, const Block& input, std::span<const Offset> window, bool skips_nan,
                    bool only_nan) {
  std::vector<Index> offsets;
  offsets.reserve(window.size());
  for (const Offset& offset : window) offsets.push_back(offset_in(input, offset));
  std::vector<int64_t> keys(window.size());
  with_type(input.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    for_each_run<T, T>(output, input, [&](T* to, const T* from, Index length) {
      for (Index i = 0; i < length; ++i) {
        if (only_nan && !is_nan(to[i])) continue;
        size_t numbers = 0;
        for (const Index offset : offsets) {
          keys[numbers] = order_key(from[i + offset]);
          numbers += is_nan(from[i + offset]) ? 0 : 1;
        }
        if (numbers == 0 || (numbers < keys.size() && !skips_nan)) {
          to[i] = convert<T>(quiet_nan<double>());
          continue;
        }
        std::nth_element(keys.data(), keys.data() + numbers / 2, keys.data() + numbers);
        to[i] = from_order_key<T>(static_cast<OrderKey<T>>(keys[numbers / 2]));
      }
    });
  });
}

}  // namespace slabflow
