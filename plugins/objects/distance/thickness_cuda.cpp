// On a GPU, the summary of the balls is the whole result, into which each ball is painted at once.
#include "plugins/objects/distance/balls.cuh"
#include "plugins/objects/distance/thickness.hpp"
#include "slabflow/private/launcher.hpp"
#include "slabflow/private/points.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow {
namespace {

constexpr const char* balls_header = "plugins/objects/distance/balls.cuh";

/// The table's cost grows with a high power of the radius where there are many axes.
Index most_tabled(int ndim) { return ndim <= 3 ? RidgeSearch::most_tabled : 1 << 10; }

/// No square is greater than that of the array's diagonal.
Index table_length(const Array& input) {
  Index diagonal = 1;
  for (int axis = 0; axis < input.ndim; ++axis)
    diagonal += std::min(input.bound[axis] * input.bound[axis], most_tabled(1));
  return std::min(diagonal, most_tabled(input.ndim));
}

}  // namespace

Index Ridge::workspace_bytes(const Index* shape, bool on_gpu) const {
  return on_gpu ? (1 + table_room(shape) * input_.ndim) * Index{sizeof(int32_t)} : 0;
}

Index Ridge::table_room(const Index* shape) const {
  return std::min(table_length(input_), element_count(shape, input_.ndim));
}

void Ridge::run_cuda(const Call& call) const {
  const Block& output = call.output();
  const int ndim = output.ndim;
  auto* greatest = static_cast<int32_t*>(call->workspace);
  RidgeSearch search{operand_of(call.input()),
                     operand_of(output),
                     {},
                     static_cast<uint32_t>(element_count(output.shape, ndim)),
                     greatest,
                     greatest + 1,
                     0};
  std::copy_n(output.shape, ndim, search.extents);
  const Launcher launcher(call, objects_headers, balls_header,
                          declare_neighbours(Connectivity{ndim, AxisFlags().set(), ndim}.steps(), ndim));
  call.upload(greatest, &search.tabled, sizeof(int32_t));
  launcher.run(joined("find_greatest_square<", ndim, ">"), search.count, search);
  search.tabled = static_cast<int32_t>(std::min(launcher.fetch(greatest) + Index{1}, table_room(output.shape)));
  launcher.run(joined("table_farthest<", ndim, ">"), search.tabled, search, 32);
  launcher.run("mark_ridge<neighbours>", search.count, search);
}

Index PaintBalls::summary_bytes(Index most, ResultSet /*used*/) const {
  const Index bytes = round_up(most_elements_ * Index{sizeof(int32_t)}, 256);
  return bytes <= most && most_elements_ <= highest<uint32_t> ? bytes : 0;
}

void PaintBalls::run_cuda(const Call& call) const {
  const Block& ridge = call.input();
  const int ndim = ridge.ndim;
  Block whole = ridge;
  whole.data = summary_of(call)->data;
  set_dense_strides(whole.strides, tiling_.shape().data(), ndim);
  if (emitter_of(call) == nullptr) {
    whole.data = element_at<int32_t>(whole, point_of(ridge.origin, ndim));
    return call.copy(whole, call.output());
  }
  BallPainting painting{operand_of(ridge), {}, static_cast<uint32_t>(element_count(ridge.shape, ndim)), {},
                        operand_of(whole), {}};
  std::copy_n(ridge.shape, ndim, painting.extents);
  std::copy_n(ridge.origin, ndim, painting.origin);
  std::copy_n(tiling_.shape().begin(), ndim, painting.shape);
  Launcher(call, objects_headers, balls_header).run(joined("paint_balls<", ndim, ">"), painting.count, painting);
}

}  // namespace slabflow
