// fft, ifft, rfft and irfft. They expand into a step for each group of axes, between which the planner redistributes.
#pragma once

#include "plugins/fourier/transform.hpp"

namespace slabflow {

enum class Direction { forward, inverse, real_forward, real_inverse };

inline constexpr std::array transform_names{"fft", "ifft", "rfft", "irfft"};

/// The sweep for lines of this length, which for a real transform is that of its real side.
Sweep sweep_for(Direction direction, Index length, bool has_real_input);

Schema fft_schema(Direction direction);
void expand_fft(Direction direction, const Request& request, Signature& signature);

template <Direction Way>
struct Fft {
  static Schema schema() { return fft_schema(Way); }
  Fft(const Request& request, Signature& signature) { expand_fft(Way, request, signature); }
};

/// Transforms whole lines along one axis or two. In a real transform, only the last of those axes has a real side.
class LineTransforms {
 public:
  static Schema schema();
  LineTransforms(const Request& request, Signature& signature);
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  void run_cpu(const Call& call) const { run(call, false); }
  void run_cuda(const Call& call) const { run(call, true); }

 private:
  struct Pass {
    int axis;
    Index length;
    Transform transform;
  };

  void run(const Call& call, bool on_gpu) const;
  /// The elements that an inverse real transform holds between its two passes.
  Index elements_between(const Index* shape) const;

  Direction direction_;
  Array input_;
  std::vector<Pass> passes_;  ///< in the order in which they run
};

/// An array of an expansion, with its shape.
struct ShapedArray {
  int array;
  std::vector<Index> shape;
};

/// Adds the steps for an axis that is too long for a Transform. `length` is that of the real side of a real one.
int add_long_transform(Signature& signature, const ShapedArray& input, DType real, int axis, Direction direction,
                       Index length);

/// A step that takes this selection along one axis.
int add_selection(Signature& signature, int array, int axis, const std::string& selection);

}  // namespace slabflow
