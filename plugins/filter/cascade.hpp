// A filter as passes of taps, one after another. An element's arithmetic never depends on where its block begins.
//
// A tap is one element of a window, with its weight. A pass joins the elements under its taps, a chain applies passes
// one after another, and a recipe combines the results of its chains. For example, the Gaussian of an image is one
// chain with a pass for each axis. The magnitude of a Sobel filter has such a chain for each derivative.
#pragma once

#include <memory>

#include "plugins/filter/arithmetic.hpp"
#include "plugins/filter/buffers.hpp"
#include "plugins/filter/lazy.hpp"
#include "plugins/filter/window_kernel.hpp"

namespace slabflow {

/// Whether a pass that joins in this way picks one of its elements, and so does no arithmetic.
inline bool picks(Join join) { return join == Join::least || join == Join::greatest; }

struct Tap {
  Offset offset{};
  double weight = 1;
};

struct Pass {
  Reach reach;
  std::vector<Tap> taps;  ///< in C order, and none with the weight 0

  /// The first weight lies `before` the centre. Weights are rounded to `real`.
  static Pass along(int axis, int before, const std::vector<double>& weights, DType real);
  void add_tap(const Offset& offset, double weight, DType real);
};

/// Each pass reads the result of the one before. They go from the last axis to the first.
struct Chain {
  std::vector<Pass> passes;
  Ending ending = Ending::plain;
  Reading reading = Reading::whole;

  /// A pass of ones along each axis of the window.
  static Chain box(const Reach& window, int axes);
  /// Gives the combined reach of the passes from `first` on.
  Reach reach(size_t first = 0) const;
};

struct Recipe {
  Join join = Join::weigh;
  DType sum = SLABFLOW_FLOAT32;  ///< the type between passes; the input's own for least and greatest
  std::vector<Chain> chains{};   ///< all with one reach
  double divisor = 1;
};

/// Runs a recipe on either back end.
class Cascade {
 public:
  Cascade(const Array& input, Recipe recipe);

  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  Reach reach() const { return recipe_.chains[0].reach(); }
  /// Declares the reach, and for a small window its stencil.
  void declare(Signature& signature);

 private:
  /// The passes [first, end) of a chain, which a GPU runs as one kernel.
  struct Stage {
    size_t first = 0;
    size_t end = 0;
    bool unrolled = true;  ///< otherwise it is one pass, whose taps the kernel reads from a table
    bool is_line = false;  ///< such a pass goes to line.cuh, and its WindowKernel stays empty
  };
  std::vector<Stage> stages_of(const Chain& chain) const;
  std::vector<std::vector<WindowKernel>> write_kernels() const;
  Index gpu_workspace_bytes(const Index* shape) const;

  Array input_;
  Recipe recipe_;
  Stencil stencil_;
  Lazy<std::vector<std::vector<WindowKernel>>> kernels_;
};

}  // namespace slabflow
