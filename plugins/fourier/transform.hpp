// A transform of lines that fit the caches or shared memory. Its arithmetic follows from its length and type alone.
#pragma once

#include <memory>
#include <mutex>

#include "plugins/fourier/lines.cuh"
#include "slabflow/plugin.hpp"

namespace slabflow {

extern const slabflow_source fourier_headers[];

/// The least length from this one on that has no prime factor above 7.
Index fast_length(Index least);

/// The longest complex line. It takes 64 KiB.
constexpr Index longest_line(DType real) { return (64 << 10) / (2 * bytes_of(real)); }

/// Lines that have no axes yet, and are as long as a transform wants them.
Lines lines_between(const void* from, Index from_step, void* to, Index to_step);
/// Adds a slower axis than those that are there.
void add_axis(Lines& lines, const Lines::Axis& axis);

class Transform {
 public:
  /// `length` is that of the line: for a real one, of its real side.
  Transform(DType real, Sweep sweep, Index length);
  static bool can_take(DType real, Sweep sweep, Index length) {
    return layout_of(sweep, std::min(length, 4 * longest_line(real))).padded <= longest_line(real);
  }

  /// What `run` needs of `workspace`. It is a multiple of 256.
  Index workspace_bytes(bool on_gpu) const;
  void run(const Call& call, bool on_gpu, const Lines& lines, std::byte* workspace, Gaps gaps = Gaps::kept) const {
    if (lines.count > 0) on_gpu ? run_cuda(call, lines, workspace, gaps) : run_cpu(lines, workspace, gaps);
  }

  /// The stages of one back end, with what they multiply by.
  struct Stages {
    std::vector<int> radices;
    std::vector<std::byte> table;
  };

 private:
  struct LazyStages {
    std::once_flag once;
    Stages stages;
  };

  static TableLayout layout_of(Sweep sweep, Index length);
  const Stages& stages(bool on_gpu) const;
  void run_cpu(const Lines& lines, std::byte* workspace, Gaps gaps) const;
  void run_cuda(const Call& call, Lines lines, std::byte* workspace, Gaps gaps) const;

  DType real_;
  Sweep sweep_;
  TableLayout layout_;
  /// The stages of each back end are made on first use, since checking a job makes many transforms and runs none.
  std::unique_ptr<std::array<LazyStages, 2>> stages_ = std::make_unique<std::array<LazyStages, 2>>();
};

/// The CPU takes as many lines at once as fill a vector of this size.
inline constexpr Index vector_bytes = 32;

/// Declares granules that give each block enough lines to fill such a vector. `is_across(axis)` says whether lines are
/// counted along an axis.
template <class Predicate>
void keep_lines_together(Signature& signature, const Array& result, Predicate is_across) {
  Index lines = vector_bytes / bytes_of(part_type_of(result.dtype));
  for (int axis = result.ndim - 1; axis >= 0 && lines > 1; --axis) {
    if (!is_across(axis)) continue;
    const Index together = std::clamp<Index>(result.bound[axis], 1, lines);
    signature.granule(axis, together);
    lines = ceil_div(lines, together);
  }
}

}  // namespace slabflow
