// median_filter. It chooses among these methods:
//
// 1. A small box takes a selection network, from network.hpp. On the CPU, those for 3x3 and 5x5 are compiled in.
// 2. A large box takes ranks in a sorted tile, from ranks.hpp.
// 3. A window with a footprint is gathered for each element. With `skip_nan`, so is each box that holds a NaN.
#pragma once

#include "plugins/filter/footprint.hpp"
#include "plugins/filter/network.hpp"
#include "plugins/filter/ranks.hpp"

namespace slabflow {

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
  /// Gives the shape of a tile of neighbouring windows. Of the axes before the last that the window spans, the
  /// innermost gets `inner_rows` and the next `outer_rows`.
  Offset tile_of(int inner_rows, int outer_rows) const;
  Program write_program() const;
  /// The stencil is empty unless the window has three elements along one axis or two.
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

/// Takes 3x3 and 5x5 windows of the usual types through networks that are compiled in. Gives false if it cannot, and
/// the output must then be made in another way.
bool try_fixed_network(const Block& output, const Block& input, const Reach& window);

/// Selects each median from a copy of its window, of any shape. With `only_nan`, it replaces only those elements of the
/// output that are NaN.
void gather_medians(const Block& output, const Block& input, std::span<const Offset> window, bool skips_nan,
                    bool only_nan);

}  // namespace slabflow
