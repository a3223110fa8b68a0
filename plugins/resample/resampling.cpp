#include "plugins/resample/resampling.hpp"

#include "slabflow/private/checks.hpp"
#include "slabflow/private/modes.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

constexpr double farthest_position = 0x1p50;

/// The least and the greatest position along an axis of the input.
std::array<double, 2> span_of(const AffineMap& map, int axis) {
  std::array span{map.offsets[axis], map.offsets[axis]};
  for (size_t other = 0; other < map.shape.size(); ++other) {
    const double slope = map.matrix[axis][other];
    span[slope > 0 ? 0 : 1] += slope * map.centre;
    span[slope > 0 ? 1 : 0] += slope * (static_cast<double>(map.shape[other] - 1) + map.centre);
  }
  return span;
}

/// How many elements pass before a mode repeats itself, or 0 if it never does.
double period_of(double mode, Index length) {
  if (mode == nearest_mode || mode == constant_mode) return 0;
  return static_cast<double>(mode == wrap_mode ? length : 2 * (mode == mirror_mode ? length - 1 : length));
}

/// The weights that turn values into the coefficients of cubic B-splines, as far as the type can tell them from 0.
std::vector<double> spline_weights(DType real) {
  const int radius = real == SLABFLOW_FLOAT32 ? 14 : 29;
  const long double root = std::sqrt(3.0L);
  std::vector<double> weights;
  for (int i = -radius; i <= radius; ++i)
    weights.push_back(static_cast<double>(root * std::pow(root - 2, std::abs(i))));
  return weights;
}

int add_spline_filter(Signature& signature, const Array& input, int array, int axis) {
  const std::vector<double> weights = spline_weights(input.real_dtype);
  std::vector<double> shape(input.ndim, 1);
  shape[axis] = static_cast<double>(weights.size());
  const int line =
      signature.step("reshape", {signature.values(Setting::list("weights", weights))}, {Setting::list("shape", shape)});
  return signature.step(
      "correlate", {array},
      {Setting::array("weights", line), Setting::words("mode", "nearest"), Setting::words("method", "direct")});
}

}  // namespace

Schema resampling_schema(const char* name, const char* help, std::vector<Option> options, const char* default_mode,
                         const char* example) {
  options.insert(options.end(),
                 {{.name = "order",
                   .kind = SLABFLOW_OPTION_INTEGER,
                   .default_text = "1",
                   .help = "The interpolation: 0 takes the nearest element, 1 is linear, and 3 is a cubic spline."},
                  {.name = "mode",
                   .kind = SLABFLOW_OPTION_CHOICE,
                   .flags = SLABFLOW_OPTION_PER_AXIS,
                   .default_text = default_mode,
                   .choices = extension_modes,
                   .help = "How the array is extended beyond its edges, as for the filters."},
                  {.name = "cval",
                   .flags = SLABFLOW_OPTION_LATE,
                   .default_text = "0",
                   .help = "The value beyond the edges when mode is constant."}});
  return {.name = name,
          .help = help,
          .result_help =
              "float32, or float64 if the input comes from float64 or from integers of 32 bits or more. With order 0, "
              "it keeps the input's type.",
          .pattern = SLABFLOW_EXPANDED,
          .options = std::move(options),
          .example = example};
}

void add_resampling(const Request& request, Signature& signature, AffineMap map) {
  signature.keep_units();
  const Array& input = request.input();
  const Index order = request.integer("order");
  if (order != 0 && order != 1 && order != 3)
    throw OptionError("order", joined("'order' must be 0, 1 or 3, not ", order));
  array_input(request);
  const auto spline_reach = static_cast<double>(order == 3 ? spline_weights(input.real_dtype).size() / 2 : 0);
  std::vector<double> widths(2 * map.shape.size());
  std::vector<double> modes;
  std::vector<double> has_constant;
  std::vector<int> splined;
  for (int axis = 0; axis < input.ndim; ++axis) {
    const double mode = request.number("mode", axis);
    const auto length = static_cast<double>(input.bound[axis]);
    modes.push_back(mode_of_pad(mode));
    has_constant.push_back(mode == constant_mode ? 1 : 0);
    if (const auto [first, last] = span_of(map, axis); !(-first < farthest_position && last < farthest_position))
      throw std::invalid_argument(
          joined("the positions that it would read along axis ", axis,
                 " must be finite, and less than 2^50; check its options for huge values or nan"));
    if (length == 0 && element_count(map.shape.data(), input.ndim) > 0)
      throw std::invalid_argument(joined("axis ", axis, " of its input is empty"));
    const double scale = map.matrix[axis][axis];
    signature.sample_axis(axis, axis, scale, map.offsets[axis] + scale * map.centre);
    if (std::ranges::count(map.matrix[axis], 0) + (scale == 0 ? 0 : 1) < std::ssize(map.matrix[axis]) || scale == 0)
      signature.drop_coordinates(axis);
    // The kernel knows only the modes that do not repeat. For the others, the array is padded as far as it is read.
    const double period = period_of(mode, input.bound[axis]);
    const auto [least, greatest] = span_of(map, axis);
    if (period > 0) map.offsets[axis] -= period * std::trunc(((least + greatest) / 2 - length / 2) / period);
    const bool interpolates = map.axis(axis, static_cast<int>(order)).kind != AxisMap::Kind::whole;
    if (interpolates && order == 3) splined.push_back(axis);
    const double margin = interpolates ? spline_reach + (order == 3 ? 2 : 1) : 0;
    const auto [first, last] = span_of(map, axis);
    for (const int end : {0, 1}) {
      const double beyond = std::max(std::ceil(end == 0 ? -first : last - (length - 1)) + margin, 0.0);
      widths[end * input.ndim + axis] = period > 0 ? beyond : std::min(beyond, interpolates && order == 3 ? margin : 0);
    }
  }
  int array = order == 0 ? 0 : signature.formula("a", {0}, input.real_dtype);
  if (std::ranges::max(widths) > 0)
    array = signature.step("pad", {array},
                           {Setting::list("width", widths), Setting::list("mode", modes), Setting::own("cval")});
  for (const int axis : splined) array = add_spline_filter(signature, input, array, axis);
  widths.resize(input.ndim);
  signature.give(Interpolation::add_step(signature, array, map, widths, has_constant));
}

}  // namespace slabflow
