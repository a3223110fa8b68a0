#include "core/load/manual.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace slabflow {
namespace {

std::string describe_values(const slabflow_option& option) {
  constexpr std::array kinds{"whole number",
                             "number",
                             "true or false",
                             "",
                             "axis",
                             "number, nested lists or name of a small array",
                             "name, formula or nested lists",
                             "text"};
  std::string text = option.kind == SLABFLOW_OPTION_CHOICE ? fmt::to_string(fmt::join(split(option.choices, ' '), ", "))
                                                           : kinds.at(option.kind);
  if (option.kind == SLABFLOW_OPTION_INPUT && (option.flags & SLABFLOW_OPTION_LIST) != 0) text = "name";
  if (option.kind == SLABFLOW_OPTION_ARRAY && option.choices != nullptr) text += fmt::format("; or {}", option.choices);
  const bool has_minimum = std::isfinite(option.minimum);
  const bool has_maximum = std::isfinite(option.maximum);
  if (has_minimum && has_maximum) text += fmt::format(" from {} to {}", option.minimum, option.maximum);
  if (has_minimum && !has_maximum) text += fmt::format(", at least {}", option.minimum);
  if (has_maximum && !has_minimum) text += fmt::format(", at most {}", option.maximum);
  if ((option.flags & SLABFLOW_OPTION_PER_AXIS) != 0) text += "; per axis";
  if ((option.flags & SLABFLOW_OPTION_PER_END) != 0)
    text += (option.flags & SLABFLOW_OPTION_PER_AXIS) != 0 ? " or end" : "; per axis or end";
  if ((option.flags & SLABFLOW_OPTION_LIST) != 0)
    text += option.kind == SLABFLOW_OPTION_AXIS ? ", a list of axes, or all" : "; or a list of those";
  if ((option.flags & SLABFLOW_OPTION_LATE) != 0) text += "; may use scalar results";
  return text;
}

OperationManual manual_of(const std::string& name, const slabflow_operation& operation, const std::string& family) {
  const auto text = [](const char* words) { return words == nullptr ? "" : words; };
  OperationManual manual{
      name,  text(operation.alias), text(operation.help), text(operation.result_help), {}, text(operation.example),
      family};
  const std::string inputs = operation.max_inputs > operation.min_inputs
                                 ? fmt::format("{} to {} names or formulas", operation.min_inputs, operation.max_inputs)
                                 : counted(operation.min_inputs, "name or formula", "names or formulas");
  manual.options.push_back({"input", inputs, "required",
                            operation.max_inputs > 1 ? "The arrays to work on, as a list." : "The array to work on."});
  for (const slabflow_option* option : options_of(operation)) {
    const bool required = (option->flags & SLABFLOW_OPTION_REQUIRED) != 0;
    manual.options.push_back({option->name, describe_values(*option),
                              required ? "required" : text(option->default_text), text(option->help), option});
  }
  return manual;
}

OperationManual manual_of_iterate() {
  return {"iterate",
          "",
          "Repeats steps in a loop, and carries arrays and numbers from each round to the next.",
          "Each state's last value and each record, under its own name; .iterations, the number of rounds that ran; "
          "and with until, .converged, which says whether it became true.",
          {{"state", "map of names to formulas", "required",
            "The arrays and numbers that the loop carries, each with its first value."},
           {"steps", "map of steps", "", "The steps of one round."},
           {"next", "map of names to formulas", "required", "Each state's value for the next round."},
           {"times", "whole number, at least 0", "required",
            "The number of rounds to run, unless until ends the loop earlier."},
           {"until", "formula", "", "A condition that ends the loop when it is true after a round."},
           {"every", "whole number, at least 1", "1", "The number of rounds from one test of until to the next."},
           {"record", "map of names to formulas", "",
            "Values to keep from each round, along a new first axis. Write {value: FORMULA, every: N} to keep one from "
            "every Nth round."}},
          "{op: iterate, state: {u: image}, steps: {curve: {op: laplace, input: u}}, next: {u: u + 0.2 * curve}, "
          "times: 10}",
          "Loops"};
}

OperationManual manual_of_calendar() {
  return {
      "calendar",
      "",
      "Turns times such as days since 2000-01-01 into dates, in any calendar of the CF conventions.",
      ".year, .month, .day, .hour and .dayofyear, as int32. Months and days count from 1, and a missing time gives -1. "
      ".elapsed is the time in days since the date that the units name, as float64.",
      {{"input", "name or formula", "required",
        "An array of times with units such as days since 2000-01-01, or an array with one axis whose coordinates have "
        "such units."}},
      "{op: calendar, input: daily}",
      "Dates"};
}

}  // namespace

std::string_view job_for_examples() {
  return R"yaml(# examples.yaml
params: {depth: 16, height: 32, width: 48}
inputs:
  volume:       # smooth blobs with noise
    formula: sin(index(0) / 2) * sin(index(1) / 3) * sin(index(2) / 4) + 0.2 * random(1)
    shape: [depth, height, width]
    dtype: float32
  mask: {formula: volume > 0.4, shape: [depth, height, width]}
  labels:       # numbered cubes of edge 8
    formula: 1 + (index(0) // 8 * ceil(height / 8) + index(1) // 8) * ceil(width / 8) + index(2) // 8
    shape: [depth, height, width]
    dtype: int32
  markers:      # one element of each cube
    formula: where(index(0) % 8 == 3 and index(1) % 8 == 4 and index(2) % 8 == 6, labels, 0)
    shape: [depth, height, width]
    dtype: int32
  image: {formula: random(2), shape: [depth * height, width]}
  spectrum: {formula: "complex(random(3), random(4))", shape: [depth, height, width]}
  angles: {formula: index(0) * 180 / depth, shape: [depth]}
  projections:  # the transmission of a rod that stands off the axis, as angle x row x column
    formula: 1 - 0.5 * exp(-(10 * index(2) / width - 5 - 2 * cos(index(0) * pi / depth)) ** 2)
    shape: [depth, height, width]
    dtype: float32
  daily: {formula: random(5), shape: [100 * depth], dims: [time], spacing: 1, unit: days since 2000-01-01}
outputs:
  example.h5: result
steps:
  result: {op: gaussian_filter, input: volume, sigma: [0, 2, 2]}
)yaml";
}

std::vector<OperationManual> manuals_of(const Registry& registry) {
  std::vector<OperationManual> manuals{manual_of_calendar(), manual_of_iterate()};
  // The graph has select itself, but users look for it beside take and transpose.
  const auto shapes = std::ranges::find(registry.plugins(), "shape", &LoadedPlugin::name);
  manuals.push_back(
      manual_of("select", *registry.find("select"), shapes != registry.plugins().end() ? shapes->title : "Selecting"));
  for (const LoadedPlugin& plugin : registry.plugins()) {
    for (const std::string& name : plugin.operations)
      manuals.push_back(manual_of(name, *registry.find(name), plugin.title));
  }
  std::ranges::sort(manuals, {}, &OperationManual::name);
  return manuals;
}

}  // namespace slabflow
