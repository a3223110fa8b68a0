#include "plugins/resample/interpolation.hpp"
#include "plugins/resample/slide.cuh"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

/// The first axis but the last whose index decides its own position, and no other. The whole array's shape chooses it,
/// since the order of the interpolations changes their rounding.
int slide_axis_of(const Resampling& call, const Block& output) {
  int best = -1;
  for (int axis = 0; axis < output.ndim - 1; ++axis) {
    const auto depends_on_it = [&](const AxisMap& other) {
      return &other != &call.maps[axis] && other.slopes[axis] != 0;
    };
    if (call.maps[axis].kind == AxisMap::Kind::slanted || std::ranges::any_of(call.maps, depends_on_it)) continue;
    if (best < 0 ||
        (output.global_shape[best] < SlideLayout::steps && output.global_shape[axis] > output.global_shape[best]))
      best = axis;
  }
  return best;
}

SlideLayout layout_of(const Resampling& call, const Block& output) {
  const int last = output.ndim - 1;
  SlideLayout layout{output.ndim, slide_axis_of(call, output), last - 1, SlideLayout::threads, 32, false, {}};
  if (layout.row_axis >= 0 && layout.row_axis == layout.slide_axis) --layout.row_axis;
  bool crosses_rows = false;
  for (int axis = 0; axis <= last; ++axis) {
    layout.kinds[axis] = call.maps[axis].kind;
    layout.has_constant = layout.has_constant || call.maps[axis].has_constant;
    crosses_rows = crosses_rows || (axis < last && call.maps[axis].slopes[last] != 0);
  }
  if (layout.row_axis < 0) return layout;
  const auto width =
      static_cast<int>(std::bit_ceil(static_cast<uint32_t>(std::min<Index>(output.global_shape[last], 256))));
  layout.patch_columns = std::min(width, crosses_rows ? 32 : 64);
  layout.warp_columns = std::min(layout.patch_columns, crosses_rows ? 8 : 32);
  return layout;
}

}  // namespace

void Interpolation::run_cuda(const Call& call) const {
  const Block& output = call.output();
  Resampling own = resampling_of(call);
  const SlideLayout layout = layout_of(own, output);
  Index blocks = 1;
  std::string kinds;
  for (int axis = 0; axis < output.ndim; ++axis) {
    Index edge = axis == layout.slide_axis ? SlideLayout::steps : 1;
    if (axis == layout.row_axis) edge = SlideLayout::threads / layout.patch_columns;
    if (axis == output.ndim - 1) edge = layout.patch_columns;
    blocks *= own.patches[axis] = static_cast<uint32_t>(ceil_div(output.shape[axis], edge));
    append(kinds, "AxisMap::Kind{", static_cast<int>(layout.kinds[axis]), "}, ");
  }
  const std::string body =
      joined("Slider<", order_ == 0 ? cuda_word_of(output.dtype) : cuda_name_of(output.dtype), ", ", order_,
             ", SlideLayout{", layout.axes, ", ", layout.slide_axis, ", ", layout.row_axis, ", ", layout.patch_columns,
             ", ", layout.warp_columns, ", ", layout.has_constant, ", {", kinds, "}}>(call).run();");
  call.launch({resample_headers,
               kernel_source("plugins/resample/slide.cuh", joined(SlideLayout::threads, ", 1"), "interpolate",
                             "const __grid_constant__ Resampling call", body),
               "interpolate",
               {blocks, 1, 1},
               {SlideLayout::threads, 1, 1}},
              &own);
}

}  // namespace slabflow
