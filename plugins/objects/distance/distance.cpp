#include "plugins/objects/distance/distance.hpp"

#include "slabflow/private/text.hpp"

namespace slabflow {

namespace {

/// The CPU copies this many strided lines at once into contiguous rows.
constexpr Index abreast = 16;
/// Lines that lie a power of two apart would share a few sets of the cache.
constexpr Index line_gap = 16;

}  // namespace

Option SquaredDistances::spacing_option() {
  return {.name = "spacing",
          .flags = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_SPACING,
          .default_text = "1",
          .minimum = 1e-30,
          .maximum = 1e30,
          .help = "The distance between neighbouring elements, in the unit that the result should have."};
}

SquaredDistances::SquaredDistances(const Request& request, AxisFlags axes)
    : axes_(axes), spacing_(request.numbers("spacing").begin(), request.numbers("spacing").end()) {
  const Array& input = array_input(request);
  std::vector<double> used;
  double greatest_square = 0;
  for (int axis = 0; axis < input.ndim; ++axis) {
    if (axes[axis]) used.push_back(spacing_[axis]);
    if (axes[axis]) greatest_square += std::pow(input.bound[axis], 2);
  }
  if (std::ranges::count(used, used[0]) < std::ssize(used)) return;
  unit_ = used[0];
  std::ranges::fill(spacing_, 1);
  fits_int32_ = greatest_square < unreachable<int32_t>();
}

int SquaredDistances::add_steps(Signature& signature) const {
  int squares = signature.formula("a != 0", {0});
  for (int axis = static_cast<int>(spacing_.size()) - 1; axis >= 0; --axis) {
    if (!axes_[axis]) continue;
    squares = signature.step(
        "_distance_along", {squares},
        {{"axis", {static_cast<double>(axis)}}, {"spacing", {spacing_[axis]}}, {"whole", {fits_int32_ ? 1.0 : 0.0}}});
  }
  return squares;
}

int SquaredDistances::add_root(Signature& signature, int squares, double factor) const {
  const std::string root = joined(factor * unit_, " * sqrt(a)");
  return signature.formula(fits_int32_ ? joined("where(a == ", unreachable<int32_t>(), ", inf, ", root, ")") : root,
                           {squares}, SLABFLOW_FLOAT32);
}

Schema DistanceTransform::schema() {
  return {.name = "distance_transform",
          .help = "Gives each element's exact Euclidean distance to the nearest zero, or inf if there is none.",
          .result_help = "float32.",
          .pattern = SLABFLOW_EXPANDED,
          .options = {SquaredDistances::spacing_option(),
                      axes_option("The axes along which distances are measured. Slices along the other axes are "
                                  "treated separately, so [1, 2] works frame by frame.")},
          .example = "{op: distance_transform, input: mask, spacing: [2, 1, 1]}"};
}

DistanceTransform::DistanceTransform(const Request& request, Signature& signature) {
  const SquaredDistances squares(request, chosen_axes(request));
  signature.give(squares.add_root(signature, squares.add_steps(signature), 1));
}

Schema DistanceAlong::schema() {
  return {.name = "_distance_along",
          .help = "Takes a mask, or squared distances to its zeros, through one more axis.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "axis", .kind = SLABFLOW_OPTION_AXIS, .flags = SLABFLOW_OPTION_REQUIRED},
                      {.name = "spacing", .flags = SLABFLOW_OPTION_REQUIRED},
                      {.name = "whole", .kind = SLABFLOW_OPTION_FLAG, .flags = SLABFLOW_OPTION_REQUIRED}}};
}

DistanceAlong::DistanceAlong(const Request& request, Signature& signature)
    : axis_(static_cast<int>(request.integer("axis"))),
      ndim_(request.input().ndim),
      spacing_(request.number("spacing")) {
  Array result = request.input();
  InputAccess access(0, result);
  for (int axis = 0; axis < result.ndim; ++axis) access.follow(axis, axis);
  signature.access(access);
  signature.granule(axis_, result.bound[axis_]);
  result.dtype = request.flag("whole") && !is_real(result.dtype) ? SLABFLOW_INT32 : SLABFLOW_FLOAT64;
  result.real_dtype = SLABFLOW_FLOAT64;
  signature.result(result);
}

Index DistanceAlong::workspace_bytes(const Index* shape, bool on_gpu) const {
  if (on_gpu) return gpu_workspace_bytes(shape);
  return (shape[axis_] + line_gap) * (Index{sizeof(Site)} + (is_along_rows() ? 0 : abreast) * Index{sizeof(double)});
}

void DistanceAlong::run_cpu(const Call& call) const {
  const bool is_whole = call.output().dtype == SLABFLOW_INT32;
  if (call.input().dtype == SLABFLOW_BOOL)
    return is_whole ? transform<uint8_t, int32_t>(call) : transform<uint8_t, double>(call);
  is_whole ? transform<int32_t, int32_t>(call) : transform<double, double>(call);
}

template <class From, class T>
void DistanceAlong::transform(const Call& call) const {
  const Block& input = call.input();
  const Block& output = call.output();
  const int last = output.ndim - 1;
  const auto length = static_cast<int>(output.shape[axis_]);
  auto* sites = static_cast<Site*>(call->workspace);
  T* lines = reinterpret_cast<T*>(sites + length);
  const Index pitch = length + line_gap;
  PointBox starts = PointBox::within(output);
  starts.end[axis_] = 1;
  starts.rows().for_each([&](const Point& at) {
    const From* from = element_at<const From>(input, at);
    T* to = element_at<T>(output, at);
    if (is_along_rows()) {
      std::transform(from, from + length, to, [](From x) { return as_square<T>(x); });
      return transform_line<T>(to, length, spacing_, sites);
    }
    for (Index done = 0; done < output.shape[last]; done += abreast) {
      const Index count = std::min(abreast, output.shape[last] - done);
      for (Index i = 0, step = input.strides[axis_]; i < length; ++i) {
        for (Index j = 0; j < count; ++j) lines[j * pitch + i] = as_square<T>(from[i * step + done + j]);
      }
      for (Index j = 0; j < count; ++j) transform_line<T>(lines + j * pitch, length, spacing_, sites);
      for (Index i = 0, step = output.strides[axis_]; i < length; ++i) {
        for (Index j = 0; j < count; ++j) to[i * step + done + j] = lines[j * pitch + i];
      }
    }
  });
}

}  // namespace slabflow
