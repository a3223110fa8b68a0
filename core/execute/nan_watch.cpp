#include "core/execute/nan_watch.hpp"

#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
bool holds_nan(const View& view) {
  Operand elements{reinterpret_cast<char*>(view.data), {}};
  std::ranges::copy(view.strides, elements.strides);
  const RowWalk walk(view.box.shape().data(), view.box.axes(), {elements});
  bool found = false;
  walk.for_each_row([&](const Index* offsets) {
    vectorized([&found, row = reinterpret_cast<const T*>(view.data) + offsets[0], length = walk.row_length(),
                step = walk.step(0)] {
      BitsOf<T> any = 0;
      for (Index i = 0; i < length; ++i) any |= is_nan(row[i * step]) ? ~BitsOf<T>{0} : 0;
      found = found || any != 0;
    });
  });
  return found;
}

}  // namespace

void NanWatch::look_at(NodeId filter, const View& input) {
  if (filter >= first_ || !is_real(input.dtype)) return;
  if (!(input.dtype == SLABFLOW_FLOAT32 ? holds_nan<float>(input) : holds_nan<double>(input))) return;
  for (NodeId known = first_; filter < known && !first_.compare_exchange_weak(known, filter);) {
  }
}

std::optional<std::string> NanWatch::warning(const Graph& graph, const Communicator& comm) const {
  const auto filter = static_cast<NodeId>(comm.all_reduce(Index{first_}, Combine::min));
  if (filter == highest<NodeId>) return std::nullopt;
  return fmt::format("{}the input of {} holds NaN, which spreads over each window; 'skip_nan: true' leaves it out",
                     graph[filter].where.prefix(), graph[filter].label);
}

}  // namespace slabflow
