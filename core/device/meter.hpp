#pragma once

#include <array>
#include <map>
#include <mutex>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// `read` and `write` are of the job's files, and `spill` and `reload` of scratch.
enum class Phase { read, transfer, compute, exchange, write, spill, reload };
inline constexpr std::array phase_names{"read", "transfer", "compute", "exchange", "write", "spill", "reload"};

/// Measures for how long each phase was under way on at least one thread or stream, and the bytes that it moved.
class Meter {
 public:
  struct Reading {
    double seconds = 0;
    Index bytes = 0;
  };

  /// Seconds on a steady clock.
  static double now();

  void add(Phase phase, double start, double end, Index bytes);
  Reading reading(Phase phase) const;

  template <class Body>
  void time(Phase phase, Index bytes, Body&& body) {
    const double start = now();
    body();
    add(phase, start, now(), bytes);
  }

 private:
  struct Track {
    std::map<double, double> recent;  ///< disjoint intervals, which later ones may still overlap
    Reading total;
  };
  mutable std::mutex mutex_;
  std::array<Track, phase_names.size()> tracks_;
};

}  // namespace slabflow
