#include <algorithm>

#include "plugins/refine/peaks.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

constexpr int32_t stretch_length = 256;

template <class T>
bool passes(const T* elements, int32_t count, double threshold) {
  bool found = false;
  vectorized([=, &found] {
    Index above = 0;
    for (int32_t i = 0; i < count; ++i) above |= static_cast<double>(elements[i]) > threshold ? 1 : 0;
    found = above != 0;
  });
  return found;
}

template <class T>
Index find_all(const PeakSearch& search) {
  const CellGrid elements(search.input.extents, 0);
  const int32_t length = elements.counts.at[2];
  Index rows = 0;
  for (int32_t first = 0; first < elements.size(); first += length) {
    for (Triple at = elements.cell_of(first); at.at[2] < length;) {
      const int32_t end = std::min(at.at[2] + stretch_length, length);
      if (!passes(static_cast<const T*>(search.input.data) + search.input.offset_of(at), end - at.at[2],
                  search.threshold))
        at.at[2] = end;
      for (; at.at[2] < end; ++at.at[2]) {
        if (search.is_peak<T>(at)) search.write<T>(rows++, at);
      }
    }
  }
  return rows;
}

}  // namespace

void FindPeaks::run_cpu(const Call& call) const {
  const PeakSearch search = search_of(call);
  const Index rows = with_type(search.input.dtype, [&](auto zero) { return find_all<Stored<decltype(zero)>>(search); });
  call->state[0] += rows;
  emit_runs(call, search.indices, rows);
}

}  // namespace slabflow
