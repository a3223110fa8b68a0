#include "plugins/filter/derivatives.hpp"

namespace slabflow {
namespace {

/// The names of an element and of its neighbours along an axis, as arguments.
std::string neighbours(WindowKernel& kernel, Offset at, int axis, bool with_centre, int distance = 1) {
  const std::string centre = with_centre ? kernel.element(at) + ", " : "";
  at.at(axis) -= distance;
  const std::string before = kernel.element(at);
  at.at(axis) += 2 * distance;
  return joined(before, ", ", centre, kernel.element(at));
}

std::string accurate_slope(WindowKernel& kernel, int column, int axis, const std::string& position, int accuracy,
                           int reach) {
  Offset at = kernel.column(column);
  at.at(axis) -= reach;
  std::string elements;
  for (int k = -reach; k <= reach; ++k, ++at.at(axis)) append(elements, kernel.element(at), ", ");
  return joined("parameters.at[", axis, "].accurate<", accuracy, ", ", reach, ">(", position,
                ", [window = Values<Sum, ", 2 * reach + 1, ">{{", elements, "}}](int k) { return window.at[k + ", reach,
                "]; })");
}

}  // namespace

Stencil Laplace::write_stencil() const {
  const DType real = input_.real_dtype;
  auto [stencil, input] = begin_stencil(input_.dtype, real);
  int sum = stencil.add(real, "0", {});
  for (auto distance = static_cast<int>(weights_.size()); distance > 0; --distance) {
    for (int axis = input_.ndim - 1; axis >= 0; --axis) {
      sum = stencil.add(
          real, joined("add_curvature($0, $1, $2, $3, ", literal(real, weights_[distance - 1].at(axis)), ")"),
          {{sum}, Stencil::along(input, axis, -distance), {input}, Stencil::along(input, axis, distance)});
    }
  }
  return stencil;
}

WindowKernel Laplace::write_kernel() const {
  WindowShape shape{input_.ndim, input_.dtype, input_.real_dtype, input_.real_dtype, Reading::whole, reach_};
  shape.slide_axis = input_.ndim > 1 ? 0 : -1;
  shape.parameters = joined("Values<", shape.sum, ", ", max_axes, ">");
  shape.registers = static_cast<int>(16 * bytes_of(shape.sum));
  WindowKernel kernel(shape);
  std::vector<std::string> values;
  for (int column = 0; column < shape.width; ++column) {
    std::string sum = "Sum{0}";
    for (int axis = input_.ndim - 1; axis > shape.slide_axis; --axis) {
      sum = kernel.let(joined("add_curvature(", sum, ", ", neighbours(kernel, kernel.column(column), axis, true),
                              ", parameters.at[", axis, "])"));
    }
    if (shape.slide_axis < 0) {
      values.push_back(sum);
      continue;
    }
    // The row that has just been read completes the one before it.
    const std::string unfinished = kernel.carried();
    const std::string before = kernel.carried();
    const std::string centre = kernel.carried();
    const std::string after = kernel.element(kernel.column(column));
    values.push_back(kernel.let(
        joined("add_curvature(", unfinished, ", ", before, ", ", centre, ", ", after, ", parameters.at[0])")));
    kernel.statement(joined(unfinished, " = ", sum, "; ", before, " = ", centre, "; ", centre, " = ", after, ";"));
  }
  kernel.store(values);
  return kernel;
}

WindowKernel Laplace::write_accurate_kernel() const {
  WindowShape shape{input_.ndim, input_.dtype, input_.real_dtype, input_.real_dtype, Reading::whole, reach_};
  shape.parameters = joined("Values<", shape.sum, ", ", weights_.size() * max_axes, ">");
  WindowKernel kernel(shape);
  std::vector<std::string> values(shape.width, "Sum{0}");
  for (int column = 0; column < shape.width; ++column) {
    for (auto distance = static_cast<int>(weights_.size()); distance > 0; --distance) {
      for (int axis = input_.ndim - 1; axis >= 0; --axis) {
        values[column] = kernel.let(joined("add_curvature(", values[column], ", ",
                                           neighbours(kernel, kernel.column(column), axis, true, distance),
                                           ", parameters.at[", (distance - 1) * max_axes + axis, "])"));
      }
    }
  }
  kernel.store(values);
  return kernel;
}

void Laplace::run_cuda(const Call& call) const {
  with_real_type(input_.real_dtype, [&](auto zero) {
    std::vector<decltype(zero)> weights;
    for (const auto& of_distance : weights_) weights.insert(weights.end(), of_distance.begin(), of_distance.end());
    kernel_.get([&] { return weights_.size() == 1 ? write_kernel() : write_accurate_kernel(); })
        .launch(call, call.input(), call.output(), weights.data());
  });
}

Stencil Gradient::write_stencil() const {
  if (accuracy_ > 2 || !std::ranges::all_of(axes_, [](const Axis& axis) { return axis.steps.empty(); })) return {};
  const DType real = input_.real_dtype;
  auto [stencil, input] = begin_stencil(input_.dtype, real);
  int result = stencil.add(real, "0", {});
  for (const Axis& axis : axes_) {
    const std::string spacing = literal(real, axis.spacing);
    const std::string at_edge =
        one_sided_ ? joined("(@", axis.number, " == 0 || @", axis.number, " == #", axis.number, " - 1)") : "false";
    // Multiplying by the reciprocal of a power of two gives the bits of dividing, and is much faster.
    constexpr int safe_exponent = 100;
    int exponent = 0;
    const bool multiplies = std::abs(std::frexp(axis.spacing, &exponent)) == 0.5 && std::abs(exponent) < safe_exponent;
    const std::string quotient = multiplies ? joined("($1 - $0) * (", at_edge, " ? ", literal(real, 1 / axis.spacing),
                                                     " : ", literal(real, 0.5 / axis.spacing), ")")
                                            : joined("($1 - $0) / (", at_edge, " ? ", spacing, " : 2 * ", spacing, ")");
    const int slope =
        stencil.add(real, quotient, {Stencil::along(input, axis.number, -1), Stencil::along(input, axis.number, 1)});
    result = magnitude_
                 ? stencil.add(real, joined("end_chain<Ending::magnitude, ", real, ">($0, $1, 1)"), {{slope}, {result}})
                 : slope;
  }
  return stencil;
}

WindowKernel Gradient::write_kernel() const {
  WindowShape shape{input_.ndim, input_.dtype, input_.real_dtype, input_.real_dtype, Reading::whole, reach_};
  shape.parameters = joined("Values<Slope<", shape.sum, ">, ", max_axes, ">");
  WindowKernel kernel(shape);
  std::vector<std::string> values;
  for (int column = 0; column < shape.width; ++column) {
    std::string value = "0";
    for (const Axis& axis : axes_) {
      const bool uneven = !axis.steps.empty();
      std::string position = joined("site.position[", axis.number, "]");
      if (axis.number + 1 == input_.ndim)
        position = joined("max(0, min(", position, " + ", column, ", site.length - 1))");
      const std::string slope =
          kernel.let(accuracy_ > 2 ? accurate_slope(kernel, column, axis.number, position, accuracy_, half_width())
                                   : joined("parameters.at[", axis.number, uneven ? "].uneven(" : "].even(", position,
                                            ", ", neighbours(kernel, kernel.column(column), axis.number, uneven), ")"));
      const Ending ending = magnitude_ ? Ending::magnitude : Ending::plain;
      value = kernel.let(joined("end_chain<", spelled("Ending", ending), ", Sum>(", slope, ", ", value, ", 1)"));
    }
    values.push_back(value);
  }
  kernel.store(values);
  return kernel;
}

void Gradient::run_cuda(const Call& call) const {
  Workspace workspace(call);
  with_real_type(input_.real_dtype, [&](auto zero) {
    using Real = decltype(zero);
    const auto slopes = slopes_of<Real>(call.output(), [&](const std::vector<Real>& weights) {
      const Index bytes = std::ssize(weights) * Index{sizeof(Real)};
      auto* place = static_cast<Real*>(workspace.take(bytes));
      call.upload(place, weights.data(), bytes);
      return place;
    });
    kernel_.get([&] { return write_kernel(); }).launch(call, call.input(), call.output(), &slopes);
  });
}

}  // namespace slabflow
