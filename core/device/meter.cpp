#include "core/device/meter.hpp"

#include <chrono>

namespace slabflow {

double Meter::now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Meter::add(Phase phase, double start, double end, Index bytes) {
  constexpr size_t most_intervals = 2048;
  const std::lock_guard lock(mutex_);
  Track& track = tracks_.at(static_cast<size_t>(phase));
  auto next = track.recent.upper_bound(start);
  if (next != track.recent.begin() && std::prev(next)->second >= start) --next;
  while (next != track.recent.end() && next->first <= end) {
    start = std::min(start, next->first);
    end = std::max(end, next->second);
    track.total.seconds -= next->second - next->first;
    next = track.recent.erase(next);
  }
  track.recent[start] = end;
  track.total.seconds += end - start;
  track.total.bytes += bytes;
  if (track.recent.size() > most_intervals) track.recent.erase(track.recent.begin());
}

Meter::Reading Meter::reading(Phase phase) const {
  const std::lock_guard lock(mutex_);
  return tracks_.at(static_cast<size_t>(phase)).total;
}

}  // namespace slabflow
