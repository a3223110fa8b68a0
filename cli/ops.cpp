// slabflow ops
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
}

void print_markdown(const std::vector<OperationManual>& manuals) {
  fmt::print(
      "# Operations\n\nThis page is the output of `slabflow ops --markdown`. Every step but `iterate` also takes "
      "`dtype`.\n"
      "[The job format](job-format.md) explains types, modes and per-axis options.\n");
  for (const OperationManual& manual : manuals) {
    fmt::print("\n## {}\n\n{}{}\n\n| Option | Takes | Default | Meaning |\n|---|---|---|---|\n", manual.name,
               manual.help, manual.alias.empty() ? "" : " Also called `" + manual.alias + "`.");
    for (const OperationManual::Entry& option : manual.options) {
      fmt::print("| `{}` | {} | {} | {} |\n", option.name, option.takes, option.fallback, option.help);
    }
    fmt::print("\nResult: {}\n", manual.result);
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
