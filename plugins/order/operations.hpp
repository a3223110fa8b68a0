// The operations that work on whole lines along one axis.
#pragma once

#include "plugins/order/lines.cuh"
#include "slabflow/plugin.hpp"

namespace slabflow {

extern const slabflow_source order_headers[];

/// The option `axis`, or 0 if it is left out.
int axis_of(const Request& request);
/// Declares a result of the input's shape, whose blocks begin at multiples of `granule` along the axis.
void declare_lines(const Request& request, Signature& signature, DType result, Index granule);
/// The lines of blocks that differ only along the axis. Their length is that of `from`. `start` may be null.
Lines lines_of(int axis, const Block& from, const Block& to, const Block* start = nullptr);

/// A line of up to 2^16 elements is added up in its order. A longer one is cut into segments, and expands into three
/// steps: the total of each segment, the running sum of those, and the running sum of each segment from there on.
class Cumsum {
 public:
  static Schema schema();
  Cumsum(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const { sum_lines(call, lines_of(axis_, call.input(), call.output()), false); }
  void run_cuda(const Call& call) const { run_cpu(call); }

 protected:
  static constexpr Index segment_length = 1024;

  explicit Cumsum(const Request& request) : axis_(axis_of(request)) {}
  /// On either back end. With `totals`, each line gives only its last sum, in the type that it is accumulated in.
  static void sum_lines(const Call& call, const Lines& lines, bool totals);

  int axis_;
};

struct SegmentTotals : Cumsum {
  static Schema schema();
  SegmentTotals(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const { run_cpu(call); }
};

struct SegmentCumsum : Cumsum {
  static Schema schema();
  SegmentCumsum(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const { run_cpu(call); }
};

class Sort {
 public:
  static Schema schema();
  Sort(const Request& request, Signature& signature, bool gives_positions = false);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  int axis_;
  bool gives_positions_;
  Index key_bytes_;
};

struct Argsort : Sort {
  static Schema schema();
  Argsort(const Request& request, Signature& signature) : Sort(request, signature, true) {}
};

}  // namespace slabflow
