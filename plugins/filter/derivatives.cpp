#include "plugins/filter/derivatives.hpp"

namespace slabflow {
namespace {

double checked_spacing(double spacing) {
  if (spacing == 0 || !std::isfinite(spacing)) throw OptionError("spacing", "a spacing must be finite, and not 0");
  return spacing;
}

Index converted_input_bytes(const Array& input, const Index* shape, const Reach& reach) {
  return input.dtype == input.real_dtype ? 0 : Workspace::bytes_for(shape, input.ndim, reach, input.real_dtype);
}

}  // namespace

Schema Laplace::schema() {
  return {.name = "laplace",
          .help = "Sums the second differences along all axes.",
          .result_help = "The real type.",
          .pattern = SLABFLOW_WINDOW,
          .options = {{.name = "spacing",
                       .flags = SLABFLOW_OPTION_PER_AXIS,
                       .default_text = "1",
                       .help = "The distance between elements."}}};
}

Laplace::Laplace(const Request& request, Signature& signature) : input_(request.input()) {
  for (int axis = 0; axis < input_.ndim; ++axis) {
    const double spacing = checked_spacing(request.number("spacing", axis));
    weights_.at(axis) = 1 / (spacing * spacing);
    reach_.before.at(axis) = reach_.after.at(axis) = 1;
  }
  reach_.declare(signature);
  declare_real_result(request, signature);
  signature->refuses_keep = 1;
}

Index Laplace::workspace_bytes(const Index* shape, bool on_gpu) const {
  return on_gpu ? 0 : converted_input_bytes(input_, shape, reach_);
}

Schema Gradient::schema() {
  return {
      .name = "gradient",
      .help = "Differentiates as numpy.gradient does, or by central differences everywhere if a mode is given.",
      .result_help = "The real type.",
      .pattern = SLABFLOW_WINDOW,
      .options = {
          {.name = "axis",
           .kind = SLABFLOW_OPTION_AXIS,
           .flags = SLABFLOW_OPTION_LIST,
           .help =
               "A list, or all, gives the magnitude over those axes. Only an array with one axis may leave it out."},
          {.name = "spacing",
           .kind = SLABFLOW_OPTION_ARRAY,
           .flags = SLABFLOW_OPTION_PER_AXIS,
           .default_text = "1",
           .help = "The distance between elements, or their coordinates."},
          {.name = "mode",
           .kind = SLABFLOW_OPTION_CHOICE,
           .help = "What lies beyond the edge of the array. With no mode, differences at the edge are one-sided."}}};
}

Gradient::Gradient(const Request& request, Signature& signature)
    : input_(request.input()), one_sided_(!request.given("mode")), magnitude_(request.value("axis").ndim > 0) {
  for (const double number : request.numbers("axis")) axes_.push_back(read_axis(request, static_cast<int>(number)));
  if (axes_.empty() && input_.ndim != 1)
    throw OptionError("axis", "it needs 'axis': a number, or all for the magnitude");
  if (axes_.empty()) axes_.push_back(read_axis(request, 0));
  for (const Axis& axis : axes_) reach_.before.at(axis.number) = reach_.after.at(axis.number) = 1;
  reach_.declare(signature);
  declare_real_result(request, signature);
  signature->refuses_keep = 1;
}

Gradient::Axis Gradient::read_axis(const Request& request, int number) const {
  const slabflow_value& spacing = *request.value("spacing").items[number];
  const Index length = input_.shape[number];
  if (length == 1 && (one_sided_ || spacing.ndim > 0))
    throw OptionError("axis", joined("axis ", number, " has one element, and a difference needs two"));
  if (spacing.ndim == 0) return {number, checked_spacing(spacing.numbers[0])};
  if (spacing.ndim != 1 || spacing.count != length) {
    throw OptionError("spacing",
                      joined("the coordinates of axis ", number, " must be one axis of ", length, " elements"));
  }
  Axis axis{number};
  for (Index i = 1; i < length; ++i) {
    // The residues keep apart large whole numbers, such as times in nanoseconds, that are one double.
    const double lost = spacing.residues == nullptr ? 0 : spacing.residues[i] - spacing.residues[i - 1];
    const double step = axis.steps.emplace_back(spacing.numbers[i] - spacing.numbers[i - 1] + lost);
    if (spacing.pending != 0 || (std::isfinite(step) && step != 0 && (step > 0) == (axis.steps[0] > 0))) continue;
    throw OptionError(
        "spacing", joined("the coordinates of axis ", number, " must only rise or only fall, but do not at index ", i));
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

Index Gradient::workspace_bytes(const Index* shape, bool on_gpu) const {
  Index bytes = on_gpu ? 0 : converted_input_bytes(input_, shape, reach_);
  for (const Axis& axis : axes_)
    bytes += axis.steps.empty() ? 0 : Workspace::bytes_for(2 * shape[axis.number] * Index{sizeof(double)});
  return bytes;
}

}  // namespace slabflow
