// Correlation by the method of overlap and save. Its tiles are fixed in the whole array's coordinates.
#pragma once

#include "plugins/fourier/transform.hpp"

namespace slabflow {

/// One axis of a correlation. Element i of the result weighs the `taps` elements from i - before on.
struct TiledAxis {
  Index count = 1;  ///< of the result
  Index taps = 1;
  Index before = 0;
  bool is_zero_beyond = false;  ///< the input is as long as the result, so a line may wrap around into its own zeros
  Index length = 1;             ///< of a tile's transform
  Index step = 1;               ///< the elements of the result that a tile gives

  /// The shortest transform that gives all of the result at once.
  Index whole_length() const {
    return is_zero_beyond ? std::max(taps, count + std::max(before, taps - 1 - before)) : count + taps - 1;
  }
};

/// The last axis with several taps, or else the last of all. Its transform is the real one.
int real_axis_of(const std::vector<TiledAxis>& axes);
/// Sets the lengths and steps that take the least work.
void choose_tiles(DType real, std::vector<TiledAxis>& axes);

/// Its inputs are the array, the rfft of the weights in a tile of zeros, and if the array may hold gaps (elements that
/// are not finite), the rfft of ones in place of the weights that are not zero. The array is zero beyond its edges.
class TileCorrelation {
 public:
  static Schema schema();
  static std::vector<Setting> settings_of(const std::vector<TiledAxis>& axes);
  TileCorrelation(const Request& request, Signature& signature);
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  void run_cpu(const Call& call) const { run(call, false); }
  void run_cuda(const Call& call) const { run(call, true); }

 private:
  class Spectra;
  struct Pass {
    int axis;
    Sweep sweep;
    Transform transform;
  };

  void run(const Call& call, bool on_gpu) const;

  DType real_;
  std::vector<TiledAxis> axes_;
  std::vector<Pass> passes_;
};

}  // namespace slabflow
