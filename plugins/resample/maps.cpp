// The maps of shift, zoom, rotate and affine_transform, which are those of scipy.ndimage.
#include <numbers>

#include "plugins/resample/resampling.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

/// The cosine and the sine, which are exact at right angles.
std::array<double, 2> turn_by(double degrees) {
  int quarters = 0;
  const double rest = std::remquo(degrees, 90.0, &quarters) * (std::numbers::pi / 180);
  std::array turn{std::cos(rest), std::sin(rest)};
  for (int i = 0; i < (quarters & 3); ++i) turn = {-turn[1], turn[0]};
  return turn;
}

}  // namespace

Schema Shift::schema() {
  return resampling_schema(
      "shift", "Moves an array by a distance that need not be whole, and interpolates between its elements.",
      {{.name = "shift",
        .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
        .help = "The distance in elements. A positive one moves towards greater indices.",
        .neutral_text = "0"}},
      "constant", "{op: shift, input: volume, shift: [0, 1.5, -2.25]}");
}

Shift::Shift(const Request& request, Signature& signature) {
  AffineMap map = AffineMap::identity(request.input());
  for (int axis = 0; axis < request.input().ndim; ++axis) map.offsets[axis] = -request.number("shift", axis);
  add_resampling(request, signature, map);
  // The contents move over a grid that stays.
  for (int axis = 0; axis < request.input().ndim; ++axis) signature.sample_axis(axis, axis);
}

Schema Zoom::schema() {
  return resampling_schema(
      "zoom",
      "Resizes an array to more or fewer elements by interpolating. It does not smooth the array before shrinking it.",
      {{.name = "zoom",
        .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
        .minimum = 0,
        .maximum = 1e9,
        .help = "The factor by which the length of an axis is multiplied. The new length is rounded.",
        .neutral_text = "1"}},
      "nearest", "{op: zoom, input: volume, zoom: [1, 2, 2]}");
}

Zoom::Zoom(const Request& request, Signature& signature) {
  const Array& input = request.input();
  AffineMap map = AffineMap::identity(input);
  map.centre = 0.5;
  for (int axis = 0; axis < input.ndim; ++axis) {
    const auto length = static_cast<double>(input.bound[axis]);
    const double zoomed = std::nearbyint(length * request.number("zoom", axis));
    if (length > 0 && !(zoomed >= 1 && zoomed < 0x1p50))
      throw OptionError("zoom",
                        joined("axis ", axis, " has ", input.bound[axis], " elements, and after this zoom would have ",
                               zoomed < 1 ? "none" : "over 2^50"));
    map.shape[axis] = static_cast<Index>(zoomed);
    map.matrix[axis][axis] = length > 0 ? length / zoomed : 1;
    map.offsets[axis] = -map.centre;
  }
  add_resampling(request, signature, map);
}

Schema Rotate::schema() {
  return resampling_schema("rotate", "Rotates an array about its centre, and keeps its shape.",
                           {{.name = "angle",
                             .flags = SLABFLOW_OPTION_REQUIRED,
                             .help = "The angle in degrees. A positive one turns an image counterclockwise."},
                            {.name = "axes",
                             .kind = SLABFLOW_OPTION_AXIS,
                             .flags = SLABFLOW_OPTION_LIST,
                             .help = "The two axes of the plane of rotation. By default they are the first two, as in "
                                     "SciPy. Give [1, 2] to rotate each frame of a stack."}},
                           "constant", "{op: rotate, input: volume, angle: 30, axes: [1, 2]}");
}

Rotate::Rotate(const Request& request, Signature& signature) {
  const Array& input = request.input();
  if (input.ndim < 2) throw std::invalid_argument("its input must have at least two axes");
  if (request.given("axes") && request.numbers("axes").size() != 2)
    throw OptionError("axes", "'axes' must name two axes");
  if (!std::isfinite(request.number("angle"))) throw OptionError("angle", "'angle' must be finite");
  std::array<Index, 2> plane{0, 1};
  if (request.given("axes")) plane = {request.integer("axes", 0), request.integer("axes", 1)};
  std::ranges::sort(plane);
  const auto [cosine, sine] = turn_by(request.number("angle"));
  AffineMap map = AffineMap::identity(input);
  map.matrix[plane[0]][plane[0]] = map.matrix[plane[1]][plane[1]] = cosine;
  map.matrix[plane[0]][plane[1]] = sine;
  map.matrix[plane[1]][plane[0]] = -sine;
  const auto middle = [&](Index axis) { return static_cast<double>(input.bound[axis] - 1) / 2; };
  for (const Index axis : plane)
    map.offsets[axis] =
        middle(axis) - (map.matrix[axis][plane[0]] * middle(plane[0]) + map.matrix[axis][plane[1]] * middle(plane[1]));
  add_resampling(request, signature, map);
  // The contents turn over a grid that stays.
  for (int axis = 0; axis < input.ndim; ++axis) signature.sample_axis(axis, axis);
}

Schema AffineTransform::schema() {
  return resampling_schema(
      "affine_transform",
      "Resamples an array by an affine map: each element of the result is the input's value at matrix @ indices + "
      "offset.",
      {{.name = "matrix",
        .kind = SLABFLOW_OPTION_ARRAY,
        .flags = SLABFLOW_OPTION_REQUIRED,
        .help = "The matrix that maps the result's indices to positions in the input: a row for each axis, or only the "
                "diagonal. An extra column is the offset, as in a homogeneous matrix."},
       {.name = "offset",
        .flags = SLABFLOW_OPTION_PER_AXIS,
        .default_text = "0",
        .help = "The position in the input from which the result's first element is taken."},
       {.name = "output_shape",
        .kind = SLABFLOW_OPTION_INTEGER,
        .flags = SLABFLOW_OPTION_PER_AXIS,
        .minimum = 0,
        .help = "The shape of the result. By default, it is the input's shape."}},
      "constant",
      "{op: affine_transform, input: volume, matrix: [[1, 0, 0], [0, 1, 0.2], [0, 0, 1]], offset: [0, -4, 0]}");
}

AffineTransform::AffineTransform(const Request& request, Signature& signature) {
  const int axes = request.input().ndim;
  const slabflow_value& matrix = request.value("matrix");
  const Index columns = matrix.ndim == 2 ? matrix.shape[1] : 0;
  const bool is_diagonal = matrix.ndim == 1 && matrix.count == axes;
  const bool has_offsets = columns == axes + 1 && (matrix.shape[0] == axes || matrix.shape[0] == columns);
  if (matrix.pending != 0)
    throw OptionError("matrix",
                      "'matrix' must be known before the run, since it decides which parts of the input are read; "
                      "write it with numbers and params, not with the results of steps");
  if (!is_diagonal && !has_offsets && (columns != axes || matrix.shape[0] != axes))
    throw OptionError("matrix", joined("the matrix must have ", axes, " numbers for its diagonal, or ", axes,
                                       " rows of ", axes, " numbers, or of ", axes + 1, " with the offset"));
  if (has_offsets && request.given("offset"))
    throw OptionError("offset", "the last column of the matrix is the offset already, so leave 'offset' out");
  for (Index i = axes * columns; has_offsets && i < matrix.count; ++i) {
    if (matrix.numbers[i] != (i + 1 == matrix.count ? 1 : 0))
      throw OptionError("matrix", "the last row of a homogeneous matrix must be zeros and then 1");
  }
  AffineMap map = AffineMap::identity(request.input());
  for (int axis = 0; axis < axes; ++axis) {
    if (is_diagonal) map.matrix[axis][axis] = matrix.numbers[axis];
    if (!is_diagonal) std::copy_n(matrix.numbers + axis * columns, axes, map.matrix[axis].begin());
    map.offsets[axis] = has_offsets ? matrix.numbers[axis * columns + axes] : request.number("offset", axis);
    if (request.given("output_shape")) map.shape[axis] = request.integer("output_shape", axis);
  }
  add_resampling(request, signature, map);
}

}  // namespace slabflow
