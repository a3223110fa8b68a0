#include "plugins/filter/median.hpp"

#include "plugins/filter/expansions.hpp"

namespace slabflow {
namespace {

/// Beyond this, a network no longer fits a GPU thread's registers.
constexpr Index largest_network_bytes = 81 * sizeof(float);

}  // namespace

Schema MedianFilter::schema() {
  return {
      .name = "median_filter",
      .help = "Replaces each element by the median of a window around it. Of two middle values, it takes the greater.",
      .result_help = "The input's type.",
      .pattern = SLABFLOW_WINDOW,
      .options = Footprint::options(),
      .example = "{op: median_filter, input: volume, size: [1, 3, 3]}"};
}

MedianFilter::MedianFilter(const Request& request, Signature& signature)
    : input_(request.input()),
      footprint_(Footprint::of(request)),
      window_(footprint_.reach),
      skips_nan_(request.flag("skip_nan") && is_real(input_.dtype)),
      maximum_(input_, footprint_.extreme(input_, Join::greatest)) {
  signature.keep_units();
  if (!footprint_.members &&
      window_.volume() * std::max<Index>(bytes_of(input_.dtype), sizeof(float)) > largest_network_bytes)
    ranks_.emplace(input_, window_);
  window_.declare(signature);
  signature.result(input_);
  unstable(signature).spreads_nan = !skips_nan_ && window_.volume() > 1 ? 1 : 0;
  if (footprint_.members || skips_nan_) {
    gathered_ = footprint_.offsets();
    return;
  }
  stencil_ = write_stencil();
  unstable(signature).stencil = &stencil_;
  turn_short_rows(request, signature, window_, "median_filter");
}

void MedianFilter::run_cpu(const Call& call) const {
  if (!footprint_.members) run_box_on_cpu(call);
  if (!gathered_.empty()) gather_medians(call.output(), call.input(), gathered_, skips_nan_, !footprint_.members);
}

Offset MedianFilter::tile_of(int inner_rows, int outer_rows) const {
  Offset tile{1, 1, 1, 1, 1, 1};
  for (int axis = input_.ndim - 2; axis >= 0; --axis) {
    if (window_.size(axis) > 1) tile.at(axis) = std::exchange(inner_rows, std::exchange(outer_rows, 1));
  }
  return tile;
}

Index MedianFilter::workspace_bytes(const Index* shape, bool on_gpu) const {
  const Index own = on_gpu ? std::ssize(gathered_) * Index{sizeof(Index)} : maximum_.workspace_bytes(shape, false);
  return own + (ranks_ ? ranks_->workspace_bytes(shape, on_gpu) : 0);
}

}  // namespace slabflow
