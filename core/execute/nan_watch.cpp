#include "core/execute/nan_watch.hpp"

namespace slabflow {

Index* NanWatch::first_filter(RankContext& rank) {
  if (!first_) {
    first_ = rank.device.allocate(sizeof(Index));
    const std::unique_ptr<Queue> queue = rank.device.make_queue(rank.meter, false);
    queue->fill(reinterpret_cast<Index*>(first_.get()), 1, highest<NodeId>);
    queue->finish();
  }
  return reinterpret_cast<Index*>(first_.get());
}

std::optional<std::string> NanWatch::warning(const Graph& graph, RankContext& rank) const {
  Index own = highest<NodeId>;
  rank.comm.together([&] {
    if (!first_) return;
    const std::unique_ptr<Queue> queue = rank.device.make_queue(rank.meter, false);
    queue->download(&own, first_.get(), sizeof(own));
    queue->finish();
  });
  const auto filter = static_cast<NodeId>(rank.comm.all_reduce(own, Combine::min));
  if (filter == highest<NodeId>) return std::nullopt;
  return fmt::format("{}the input of {} holds NaN, which spreads over each window; 'skip_nan: true' leaves it out",
                     graph[filter].where.prefix(), graph[filter].label);
}

}  // namespace slabflow
