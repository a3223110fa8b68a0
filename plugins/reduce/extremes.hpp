// min, max, argmin and argmax.
#pragma once

#include <optional>

#include "plugins/reduce/folding.hpp"
#include "slabflow/private/stencil.hpp"

namespace slabflow {

/// min and max. The state of a slice is the greatest claim of ranking.hpp, less 2^63.
class Extreme {
 public:
  static Schema schema_of(End end);
  Extreme(End end, const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  void finish(const Outcome& outcome) const;

 private:
  Folding folding() const {
    return {{end_ == End::least ? Fold::least : Fold::greatest, skip_nan_}, axes_.removes_last_axis()};
  }

  End end_;
  ReducedAxes axes_;
  DType dtype_;
  bool skip_nan_;
  Accumulator accumulator_;
};

/// argmin and argmax. For a whole array, the state is a Claimant. Along an axis, each line is folded.
class Place {
 public:
  static Schema schema_of(End end);
  Place(End end, const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  static Index workspace_bytes(const Index* shape, bool on_gpu);
  static void merge(int round, int64_t* into, const int64_t* from);
  void finish(const Outcome& outcome) const;

 private:
  /// Operand 1 counts flat indices, from `first_place`.
  static SlicedBlock slice(const Call& call);
  void declare_along(int axis, Signature& signature);
  Folding folding() const {
    return {{end_ == End::least ? Fold::place_of_least : Fold::place_of_greatest, skip_nan_},
            lines_->removes_last_axis()};
  }

  End end_;
  Array input_;
  bool skip_nan_;
  std::optional<ReducedAxes> lines_;
};

template <End Which>
struct ExtremeOf : Extreme {
  static Schema schema() { return schema_of(Which); }
  ExtremeOf(const Request& request, Signature& signature) : Extreme(Which, request, signature) {}
};

template <End Which>
struct PlaceOf : Place {
  static Schema schema() { return schema_of(Which); }
  PlaceOf(const Request& request, Signature& signature) : Place(Which, request, signature) {}
};

}  // namespace slabflow
