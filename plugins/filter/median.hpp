#pragma once

#include "plugins/filter/footprint.hpp"
#include "plugins/filter/network.hpp"
#include "plugins/filter/ranks.hpp"

namespace slabflow {

/// A selection network for a small window, and ranks in a sorted tile for a large one.
class MedianFilter {
 public:
  static Schema schema();
  MedianFilter(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

  /// A network as instructions over strips of keys.
  struct Program {
    struct Step {
      int a, b;
      int least, greatest;  ///< either may be -1
    };
    /// Slots are the elements of the network, then its results, then strips for what lies between.
    std::vector<Offset> elements;
    std::vector<Offset> results;
    int slots = 0;
    std::vector<Step> steps;
    Offset tile;
  };

 private:
  void run_box_on_cpu(const Call& call) const;
  void run_box_on_gpu(const Call& call) const;
  /// So many rows along the innermost two windowed axes before the last.
  Offset tile_of(int inner_rows, int outer_rows) const;
  Program write_program() const;
  /// Only for windows of three elements along one axis or two.
  Stencil write_stencil() const;
  WindowKernel write_kernel(int capability) const;

  Array input_;
  Footprint footprint_;
  Reach window_;
  bool skips_nan_;
  /// The window, if some of its medians must be found one by one.
  std::vector<Offset> gathered_;
  std::optional<RankMedian> ranks_;
  /// On the CPU it puts NaN where a window holds one.
  Cascade maximum_;
  Stencil stencil_;
  Lazy<Program> program_;
  Lazy<WindowKernel> kernel_;
};

/// The usual windows and types on the CPU, in registers. False if the output is still to be made.
bool try_fixed_network(const Block& output, const Block& input, const Reach& window);

/// Selects each median from a copy of its window, of any shape. With `only_nan`, the output's numbers stay.
void gather_medians(const Block& output, const Block& input, std::span<const Offset> window, bool skips_nan,
                    bool only_nan);

}  // namespace slabflow
