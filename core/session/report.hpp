// What a run tells its caller, and records in its outputs.
#pragma once

#include <set>

#include "core/checkpoint/record.hpp"
#include "core/execute/pass_context.hpp"
#include "core/job/job.hpp"

namespace slabflow {

/// The results and the measurements of a run. They are the same on every rank.
struct Report {
  Scalars scalars;
  std::map<std::string, KeptArray> kept;
  std::map<std::string, uint64_t> checksums;
  Index rounds = 0;  ///< of all loops together
  /// The outputs were complete already, so nothing has run.
  bool was_complete = false;
  /// Lines for the summary, each beginning with its step.
  std::vector<std::string> notes;
  /// For each phase, the longest time of any rank and the bytes of all.
  std::array<Meter::Reading, phase_names.size()> phases{};
  Index decoded_bytes = 0;  ///< the part of those read that came from decoding chunks
  double seconds = 0;
  /// The arrays that were kept between passes, each with its place.
  std::set<std::string> kept_between_passes;
  /// Each peak is the greatest of any rank.
  Index peak_host_bytes = 0;
  Index peak_device_bytes = 0;
  Index peak_resident_bytes = 0;
};

/// Collective. Gives the results of a run whose stages are done. It also writes the saved values that every rank holds.
Report collect_results(const PassContext& run);
/// Collective. Fills in the times since `start`, the bytes and the peaks.
void measure(const PassContext& run, double start, Report& report);
/// Gives the provenance of an output that is made at this point of a sweep. Outside a sweep, `point` is empty.
Provenance provenance_of(const Job& whole, const SweepPoint& point, const PassContext& run, const Report& report);

}  // namespace slabflow
