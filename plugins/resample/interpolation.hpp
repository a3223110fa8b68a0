#pragma once

#include "plugins/resample/taps.cuh"
#include "slabflow/plugin.hpp"

namespace slabflow {

extern const slabflow_source resample_headers[];

/// The position in the input of each element of the result is matrix × (indices + centre) + offsets.
struct AffineMap {
  std::vector<std::vector<double>> matrix;
  std::vector<double> offsets;
  std::vector<Index> shape;  ///< of the result
  double centre = 0;

  static AffineMap identity(const Array& input);
  /// The order 0 rounds the offset of an axis that is only shifted.
  AxisMap axis(int number, int order) const;
};

/// The one kernel of all resampling. Beyond the edges it sees a constant or the nearest element.
class Interpolation {
 public:
  static Schema schema();
  /// Adds this operation to an expansion. Along each axis, `array` has been padded with `padding` elements before those
  /// that the map refers to.
  static int add_step(Signature& signature, int array, const AffineMap& map, const std::vector<double>& padding,
                      const std::vector<double>& has_constant);

  Interpolation(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  Resampling resampling_of(const Call& call) const;

  int order_;
  Resampling common_{};
};

}  // namespace slabflow
