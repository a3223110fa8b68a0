// slabflow ops
#include <algorithm>
#include <cctype>
#include <map>

#include "cli/commands.hpp"
#include "cli/schema.hpp"
#include "core/base/text.hpp"
#include "core/load/manual.hpp"

namespace slabflow::cli {
namespace {

void print_text(const OperationManual& manual) {
  fmt::print("{}{}\n  {}\n\n", manual.name, manual.alias.empty() ? "" : " (or " + manual.alias + ")", manual.help);
  for (const OperationManual::Entry& option : manual.options) {
    const std::string fallback = option.fallback == "required" ? " (required)" : " (default " + option.fallback + ")";
    fmt::print("  {:<11}{}{}\n", option.name, option.takes, option.fallback.empty() ? "" : fallback);
    if (!option.help.empty()) fmt::print("  {:<11}{}\n", "", option.help);
  }
  fmt::print("\n  Result: {}\n", manual.result);
  if (!manual.example.empty()) fmt::print("  Example: {}\n", manual.example);
}

void print_section(const OperationManual& manual) {
  fmt::print("\n### {}\n\n{}{}\n", manual.name, manual.help,
             manual.alias.empty() ? "" : " Also called `" + manual.alias + "`.");
  if (!manual.example.empty()) fmt::print("\nExample: `{}`\n", manual.example);
  fmt::print("\n| Option | Takes | Default | Meaning |\n|---|---|---|---|\n");
  for (const OperationManual::Entry& option : manual.options) {
    fmt::print("| `{}` | {} | {} | {} |\n", option.name, option.takes, option.fallback, option.help);
  }
  fmt::print("\nResult: {}\n", manual.result);
}

/// The anchor that GitHub gives a heading.
std::string anchor_of(const std::string& heading) {
  std::string anchor = lower_case(heading);
  std::erase_if(anchor,
                [](unsigned char letter) { return std::ispunct(letter) != 0 && letter != '-' && letter != '_'; });
  std::ranges::replace(anchor, ' ', '-');
  return anchor;
}

void print_markdown(const std::vector<OperationManual>& manuals) {
  std::map<std::string, std::vector<const OperationManual*>> families;
  for (const OperationManual& manual : manuals) families[manual.family].push_back(&manual);
  fmt::print(R"(# Operations

This page is the output of `slabflow ops --markdown`, and `slabflow ops NAME` shows one operation. Every step but
`iterate` and `calendar` also takes `dtype`. [The job format](job-format.md) explains types and modes.

- An option that is **per axis** takes one value for all axes, a list with one for each axis, or a map such as
  `{{y: 2, x: 2}}`. If it is **per axis or end**, an axis may also have a pair `[start, end]`.
- An option that **may use scalar results** takes a formula over other steps, such as `2 * std(volume)`.
- A result such as `.count` is used after the name of its step, as in `result.count`.

| Family | Operations |
|---|---|
)");
  for (const auto& [title, members] : families) {
    fmt::print("| [{}](#{}) |", title, anchor_of(title));
    for (const OperationManual* manual : members) fmt::print(" `{}`", manual->name);
    fmt::print(" |\n");
  }
  fmt::print(R"(
The examples use the arrays of this job. To try one, paste it after `result:` in the last line, and run
`slabflow run examples.yaml --force`. `--set depth=160` makes each array ten times as large.

```yaml
{}```
)",
             job_for_examples());
  for (const auto& [title, members] : families) {
    fmt::print("\n## {}\n", title);
    for (const OperationManual* manual : members) print_section(*manual);
  }
}

}  // namespace

int ops(const std::string& name, const OpsArguments& arguments) {
  Registry registry(built_in_plugins());
  for (const std::string& plugin : arguments.plugins) registry.load(plugin);
  std::vector<OperationManual> manuals = manuals_of(registry);
  if (!name.empty()) {
    std::vector<std::string> names;
    names.reserve(manuals.size());
    for (const OperationManual& manual : manuals) names.push_back(manual.name);
    std::erase_if(manuals, [&](const OperationManual& manual) { return manual.name != name && manual.alias != name; });
    if (manuals.empty()) throw UserError(unknown_name("operation", name, names, "slabflow ops lists them"));
  }
  if (arguments.schema) {
    fmt::print("{}\n", job_schema(manuals));
  } else if (arguments.markdown) {
    print_markdown(manuals);
  } else if (!name.empty()) {
    print_text(manuals[0]);
  } else {
    for (const OperationManual& manual : manuals) fmt::print("{:<17} {}\n", manual.name, manual.help);
  }
  return done;
}

}  // namespace slabflow::cli
