#include "io/text/options.hpp"

#include "core/job/tree.hpp"

namespace slabflow::text_file {

namespace {

char read_mark(const Tree& tree, const std::map<std::string, char>& marks, const char* valid) {
  const auto found = marks.find(tree.as_text("a character in quotes"));
  if (found == marks.end()) refuse(tree.where, "'{}' must be {}, not '{}'", tree.key, valid, tree.text);
  return found->second;
}

}  // namespace

TextAddress::TextAddress(const InputAddress& address) : InputAddress(address) {
  if (const FormatValue* separator = options.given("separator")) {
    text.separator = read_mark(
        *separator->tree, {{",", ','}, {";", ';'}, {"|", '|'}, {"\t", '\t'}, {"tab", '\t'}, {" ", ' '}, {"space", ' '}},
        R"(",", ";", "|", tab or space)");
  }
  if (const FormatValue* decimal = options.given("decimal"))
    text.decimal = read_mark(*decimal->tree, {{".", '.'}, {",", ','}}, R"("." or ",")");
  if (const FormatValue* rows = options.given("skip_rows")) text.skip_rows = static_cast<Index>(rows->numbers[0]);
}

FormatSchema input_options() {
  return {{.name = "separator", .kind = SLABFLOW_OPTION_TEXT},
          {.name = "decimal", .kind = SLABFLOW_OPTION_TEXT},
          {.name = "skip_rows", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 0}};
}

}  // namespace slabflow::text_file
