// laplace and gradient: the filters that read only an element's neighbours along each axis.
#pragma once

#include "plugins/filter/lazy.hpp"
#include "plugins/filter/window_kernel.hpp"

namespace slabflow {

class Laplace {
 public:
  static Schema schema();
  Laplace(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  Stencil write_stencil() const;
  WindowKernel write_accurate_kernel() const;
  WindowKernel write_kernel() const;

  Array input_;
  Reach reach_;
  /// The weight of the neighbours at each distance from 1 on, for each axis.
  std::vector<std::array<double, max_axes>> weights_;
  Stencil stencil_;
  Lazy<WindowKernel> kernel_;
};

class Gradient {
 public:
  static Schema schema();
  Gradient(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  struct Axis {
    int number = 0;
    double spacing = 1;
    std::vector<double> steps{};  ///< from each coordinate to the next, if the spacing is uneven
  };

  Axis read_axis(const Request& request, int number) const;
  /// What Slope::weights holds for the positions of the block.
  std::vector<double> weights_of(const Axis& axis, const Block& block) const;
  std::vector<double> accurate_weights(const Axis& axis, const Block& block) const;
  /// Near an edge with no mode, all elements of a difference lie on one side.
  int half_width() const { return one_sided_ && accuracy_ > 2 ? accuracy_ : accuracy_ / 2; }
  /// The stencil is empty unless the steps are even and the accuracy is 2.
  Stencil write_stencil() const;
  WindowKernel write_kernel() const;

  /// The slope of each axis. `place(weights)` puts weights where the kernel can read them.
  template <class Real, class Place>
  Values<Slope<Real>, max_axes> slopes_of(const Block& block, Place place) const {
    Values<Slope<Real>, max_axes> slopes{};
    for (const Axis& axis : axes_) {
      Slope<Real>& slope = slopes.at[axis.number] = {static_cast<Real>(axis.spacing), {-1, -1}, nullptr, {0, 0}};
      const Index to_end = block.global_shape[axis.number] - block.origin[axis.number];
      if (one_sided_ && block.origin[axis.number] == 0) slope.one_sided[0] = 0;
      if (one_sided_ && to_end == block.shape[axis.number]) slope.one_sided[1] = static_cast<int32_t>(to_end - 1);
      const Index margin = one_sided_ ? accuracy_ / 2 : 0;
      slope.central[0] = static_cast<int32_t>(std::max<Index>(margin - block.origin[axis.number], 0));
      if (axis.steps.empty())
        slope.central[1] = static_cast<int32_t>(std::min(to_end - margin, block.shape[axis.number]));
      if (axis.steps.empty() && (accuracy_ == 2 || slope.central[1] - slope.central[0] == block.shape[axis.number]))
        continue;
      const std::vector<double> weights = accuracy_ == 2 ? weights_of(axis, block) : accurate_weights(axis, block);
      slope.weights = place(std::vector<Real>(weights.begin(), weights.end()));
    }
    return slopes;
  }

  Array input_;
  Reach reach_;
  /// With no mode, the runtime reflects, which repeats the last element; the difference there spans one spacing.
  bool one_sided_;
  bool magnitude_;
  int accuracy_;
  std::vector<Axis> axes_;
  Stencil stencil_;
  Lazy<WindowKernel> kernel_;
};

}  // namespace slabflow
