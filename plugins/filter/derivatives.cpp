#include "plugins/filter/derivatives.hpp"

namespace slabflow {
namespace {

double checked_spacing(double spacing) {
  if (spacing == 0 || !std::isfinite(spacing)) throw OptionError("spacing", "'spacing' must be finite, and not 0");
  return spacing;
}

Index converted_input_bytes(const Array& input, const Index* shape, const Reach& reach) {
  return input.dtype == input.real_dtype ? 0 : Workspace::bytes_for(shape, input.ndim, reach, input.real_dtype);
}

Option accuracy_option() {
  return {.name = "accuracy",
          .kind = SLABFLOW_OPTION_INTEGER,
          .default_text = "2",
          .minimum = 2,
          .maximum = 6,
          .help = "The order of accuracy: 2, 4 or 6. A higher order uses more neighbours."};
}

int accuracy_of(const Request& request) {
  if (request.integer("accuracy") % 2 != 0) throw OptionError("accuracy", "'accuracy' must be 2, 4 or 6");
  return static_cast<int>(request.integer("accuracy"));
}

/// Gives the weight of the point `which` in the slope at 0 of the polynomial through all the points. One of the other
/// points must be 0.
double slope_weight(std::span<const double> points, size_t which) {
  double weight = 1 / points[which];
  for (size_t other = 0; other < points.size(); ++other) {
    if (other != which && points[other] != 0) weight *= points[other] / (points[other] - points[which]);
  }
  return weight;
}

}  // namespace

Schema Laplace::schema() {
  return {.name = "laplace",
          .help = "Gives the Laplacian: the sum of the second derivatives along all axes, by finite differences.",
          .result_help = real_result_help,
          .pattern = SLABFLOW_WINDOW,
          .options = {{.name = "spacing",
                       .flags = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_SPACING,
                       .default_text = "1",
                       .help = "The distance between neighbouring elements."},
                      accuracy_option()},
          .example = "{op: laplace, input: volume, spacing: [2, 0.5, 0.5]}"};
}

Laplace::Laplace(const Request& request, Signature& signature) : input_(request.input()) {
  const std::array<std::vector<double>, 3> stencils{{{1}, {4.0 / 3, -1.0 / 12}, {3.0 / 2, -3.0 / 20, 1.0 / 90}}};
  const int reach = accuracy_of(request) / 2;
  weights_.resize(reach);
  for (int axis = 0; axis < input_.ndim; ++axis) {
    const double spacing = checked_spacing(request.number("spacing", axis));
    for (int k = 0; k < reach; ++k) weights_[k].at(axis) = stencils.at(reach - 1)[k] / (spacing * spacing);
    reach_.before.at(axis) = reach_.after.at(axis) = reach;
  }
  reach_.declare(signature);
  declare_real_result(request, signature);
  signature->refuses_keep = 1;
  stencil_ = write_stencil();
  unstable(signature).stencil = &stencil_;
}

Index Laplace::workspace_bytes(const Index* shape, bool on_gpu) const {
  return on_gpu ? 0 : converted_input_bytes(input_, shape, reach_);
}

Schema Gradient::schema() {
  return {
      .name = "gradient",
      .help = "Differentiates as numpy.gradient does, or by central differences everywhere if a mode is given.",
      .result_help = real_result_help,
      .pattern = SLABFLOW_WINDOW,
      .options =
          {{.name = "axis",
            .kind = SLABFLOW_OPTION_AXIS,
            .flags = SLABFLOW_OPTION_LIST,
            .help = "The axis to differentiate along. A list, or all, gives the magnitude of the gradient over those "
                    "axes. It is required unless the array has only one axis."},
           {.name = "spacing",
            .kind = SLABFLOW_OPTION_ARRAY,
            .flags = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_SPACING,
            .default_text = "1",
            .help = "The distance between neighbouring elements, or an array of their coordinates."},
           {.name = "mode",
            .kind = SLABFLOW_OPTION_CHOICE,
            .help = "How the array is extended beyond its edges. With no mode, differences at the edge are one-sided."},
           accuracy_option()},
      .example = "{op: gradient, input: volume, axis: 2, spacing: 0.5}"};
}

Gradient::Gradient(const Request& request, Signature& signature)
    : input_(request.input()),
      one_sided_(!request.given("mode")),
      magnitude_(request.value("axis").ndim > 0),
      accuracy_(accuracy_of(request)) {
  for (const double number : request.numbers("axis")) axes_.push_back(read_axis(request, static_cast<int>(number)));
  if (axes_.empty() && input_.ndim != 1)
    throw OptionError(
        "axis", "it needs 'axis': give the axis to differentiate along, or all for the magnitude of the gradient");
  if (axes_.empty()) axes_.push_back(read_axis(request, 0));
  for (const Axis& axis : axes_) reach_.before.at(axis.number) = reach_.after.at(axis.number) = half_width();
  reach_.declare(signature);
  declare_real_result(request, signature);
  signature->refuses_keep = 1;
  stencil_ = write_stencil();
  unstable(signature).stencil = &stencil_;
}

Gradient::Axis Gradient::read_axis(const Request& request, int number) const {
  const slabflow_value& spacing = *request.value("spacing").items[number];
  const Index length = input_.shape[number];
  if (length == 1 && (one_sided_ || spacing.ndim > 0))
    throw OptionError("axis",
                      joined("axis ", number, " has one element, but a derivative along it needs at least two"));
  if (accuracy_ > 2 && one_sided_ && length > 0 && length <= accuracy_)
    throw OptionError("accuracy",
                      joined("axis ", number, " has ", length, " elements, but without a 'mode' this accuracy needs ",
                             accuracy_ + 1, "; lower 'accuracy', or give a 'mode'"));
  if (spacing.ndim == 0) return {number, checked_spacing(spacing.numbers[0])};
  // coordinate() gives further axes of length 1.
  if (spacing.shape[0] != length || spacing.count != length) {
    throw OptionError("spacing", joined("the coordinates of axis ", number, " must be a list of ", length,
                                        " numbers, one for each element"));
  }
  Axis axis{number};
  for (Index i = 1; i < length; ++i) {
    // The residues keep apart large whole numbers, such as times in nanoseconds, that are one double.
    const double lost = spacing.residues == nullptr ? 0 : spacing.residues[i] - spacing.residues[i - 1];
    const double step = axis.steps.emplace_back(spacing.numbers[i] - spacing.numbers[i - 1] + lost);
    if (spacing.pending != 0 || (std::isfinite(step) && step != 0 && (step > 0) == (axis.steps[0] > 0))) continue;
    throw OptionError("spacing", joined("the coordinates of axis ", number,
                                        " must only rise or only fall, but they repeat or turn back at index ", i));
  }
  return axis;
}

std::vector<double> Gradient::weights_of(const Axis& axis, const Block& block) const {
  const Index last = std::ssize(axis.steps);
  std::vector<double> weights;
  for (Index i = block.origin[axis.number]; i < block.origin[axis.number] + block.shape[axis.number]; ++i) {
    // Beyond an end, the spacing goes on as it ended.
    const double behind = axis.steps[std::max<Index>(i - 1, 0)];
    const double ahead = axis.steps[std::min(i, last - 1)];
    const double factor = one_sided_ && (i == 0 || i == last) ? 2 : 1;
    weights.push_back(factor * ahead / (behind * (behind + ahead)));
    weights.push_back(factor * behind / (ahead * (behind + ahead)));
  }
  return weights;
}

std::vector<double> Gradient::accurate_weights(const Axis& axis, const Block& block) const {
  const Index length = block.global_shape[axis.number];
  const Index width = 2 * half_width() + 1;
  // Beyond an end, the spacing goes on as it ended.
  const auto step_after = [&](Index i) {
    return axis.steps.empty() ? axis.spacing : axis.steps[std::clamp<Index>(i, 0, length - 2)];
  };
  std::vector<double> weights(block.shape[axis.number] * width);
  std::vector<double> points(accuracy_ + 1);
  for (Index position = 0; position < block.shape[axis.number]; ++position) {
    const Index i = block.origin[axis.number] + position;
    const Index first =
        one_sided_ ? std::clamp<Index>(i - accuracy_ / 2, 0, length - 1 - accuracy_) : i - accuracy_ / 2;
    if (axis.steps.empty() && first == i - accuracy_ / 2) continue;
    const Index centre = i - first;
    points[centre] = 0;
    for (Index k = centre + 1; k <= accuracy_; ++k) points[k] = points[k - 1] + step_after(first + k - 1);
    for (Index k = centre - 1; k >= 0; --k) points[k] = points[k + 1] - step_after(first + k);
    for (Index k = 0; k <= accuracy_; ++k)
      weights[position * width + half_width() + k - centre] = k == centre ? 0 : slope_weight(points, k);
  }
  return weights;
}

Index Gradient::workspace_bytes(const Index* shape, bool on_gpu) const {
  Index bytes = on_gpu ? 0 : converted_input_bytes(input_, shape, reach_);
  for (const Axis& axis : axes_)
    bytes += axis.steps.empty() && accuracy_ == 2 ? 0
                                                  : Workspace::bytes_for((accuracy_ == 2 ? 2 : 2 * half_width() + 1) *
                                                                         shape[axis.number] * Index{sizeof(double)});
  return bytes;
}

}  // namespace slabflow
