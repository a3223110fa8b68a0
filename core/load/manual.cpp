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
  if (std::isfinite(option.minimum)) text += fmt::format(" from {}", option.minimum);
  if (std::isfinite(option.maximum)) text += fmt::format(" to {}", option.maximum);
  if ((option.flags & SLABFLOW_OPTION_PER_AXIS) != 0) text += "; per axis";
  if ((option.flags & SLABFLOW_OPTION_PER_END) != 0)
    text += (option.flags & SLABFLOW_OPTION_PER_AXIS) != 0 ? " or end" : "; per axis or end";
  if ((option.flags & SLABFLOW_OPTION_LIST) != 0)
    text += option.kind == SLABFLOW_OPTION_AXIS ? ", a list, or all" : "; a list";
  if ((option.flags & SLABFLOW_OPTION_LATE) != 0) text += "; may use scalar results";
  return text;
}

OperationManual manual_of(const std::string& name, const slabflow_operation& operation) {
  const auto text = [](const char* words) { return words == nullptr ? "" : words; };
  OperationManual manual{name, text(operation.alias), text(operation.help), text(operation.result_help), {}};
  const std::string inputs = operation.max_inputs > operation.min_inputs
                                 ? fmt::format("{} to {} names or formulas", operation.min_inputs, operation.max_inputs)
                                 : counted(operation.min_inputs, "name or formula", "names or formulas");
  manual.options.push_back({"input", inputs, "required", ""});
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
          "Repeats steps, carrying arrays and scalars from round to round.",
          "Each state and record by its name, .iterations, and with until, .converged.",
          {{"state", "map of names to formulas", "required", "Each state with its first value."},
           {"steps", "map of steps", "", "The steps of one round."},
           {"next", "map of names to formulas", "required", "Each state's value for the next round."},
           {"times", "whole number from 0", "required", "The most rounds."},
           {"until", "formula", "", "Ends the loop when it is true after a round."},
           {"every", "whole number from 1", "1", "Tests until only after every so many rounds."},
           {"record", "map of names to formulas", "",
            "Keeps a value from each round. Written {value: FORMULA, every: N}, it keeps one from every Nth."}}};
}

OperationManual manual_of_calendar() {
  return {
      "calendar",
      "",
      "Finds the dates of times that are counted as in the CF conventions, in any of their calendars.",
      ".year, .month, .day, .hour and .dayofyear, as int32. Months and days count from 1, and a missing time gives -1.",
      {{"input", "name or formula", "required",
        "An array with units such as days since 2000-01-01, or one that has such an axis."}}};
}

}  // namespace

std::vector<OperationManual> manuals_of(const Registry& registry) {
  std::vector<OperationManual> manuals{manual_of_calendar(), manual_of_iterate(),
                                       manual_of("select", *registry.find("select"))};
  for (const LoadedPlugin& plugin : registry.plugins()) {
    for (const std::string& name : plugin.operations) manuals.push_back(manual_of(name, *registry.find(name)));
  }
  std::ranges::sort(manuals, {}, &OperationManual::name);
  return manuals;
}

}  // namespace slabflow
