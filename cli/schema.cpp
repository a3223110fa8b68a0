#include "cli/schema.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/base/text.hpp"
#include "core/job/keys.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

using Json = nlohmann::ordered_json;

Json reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Json any_of(std::initializer_list<Json> choices) { return {{"anyOf", std::vector(choices)}}; }
Json map_of(const Json& values) { return {{"type", {"object", "null"}}, {"additionalProperties", values}}; }

/// A param can stand for any word.
Json one_word_of(const std::vector<std::string>& words) {
  return any_of({{{"enum", words}}, {{"type", "string"}, {"pattern", R"(\$\{)"}}});
}

Json with_keys(const keys::List& names) {
  Json schema{{"properties", Json::object()}, {"additionalProperties", false}};
  for (const std::string& name : names) schema["properties"][name] = name == "dtype" ? reference(name) : Json::object();
  return schema;
}

Json values_of(const slabflow_option& option) {
  if (option.kind == SLABFLOW_OPTION_ARRAY || option.kind == SLABFLOW_OPTION_INPUT) return Json::object();
  if (option.kind == SLABFLOW_OPTION_TEXT) return {{"type", {"string", "number"}}};
  // Text may be a formula.
  Json value{{"type", {option.kind == SLABFLOW_OPTION_FLAG ? "boolean" : "number", "string"}}};
  if (option.kind == SLABFLOW_OPTION_CHOICE) value = one_word_of(split(option.choices, ' '));
  if (std::isfinite(option.minimum)) value["minimum"] = option.minimum;
  if (std::isfinite(option.maximum)) value["maximum"] = option.maximum;
  if ((option.flags & SLABFLOW_OPTION_PER_END) != 0) value = any_of({value, {{"type", "array"}, {"items", value}}});
  if ((option.flags & (SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_PER_END | SLABFLOW_OPTION_LIST)) == 0) return value;
  if ((option.flags & SLABFLOW_OPTION_LIST) != 0) return any_of({value, {{"type", "array"}, {"items", value}}});
  return any_of({value, {{"type", "array"}, {"items", value}}, {{"type", "object"}, {"additionalProperties", value}}});
}

Json step_with(const OperationManual& manual) {
  Json step =
      with_keys(manual.name == "iterate" || manual.name == "calendar" ? keys::List{"op"} : keys::List{"op", "dtype"});
  step["description"] =
      manual.help + " Result: " + manual.result + (manual.example.empty() ? "" : " Example: " + manual.example);
  for (const OperationManual::Entry& entry : manual.options) {
    Json& option = step["properties"][entry.name] = entry.option != nullptr ? values_of(*entry.option) : Json::object();
    if (manual.name == "iterate" && entry.name == "steps") option = map_of(reference("step"));
    option["description"] = fmt::format("{} ({})", entry.help, entry.takes);
    if (entry.fallback == "required") step["required"].push_back(entry.name);
  }
  return step;
}

Json any_step(const std::vector<OperationManual>& manuals) {
  Json cases = Json::array({{{"if", {{"required", {"op"}}}}, {"else", with_keys(keys::formula_step)}}});
  std::vector<std::string> all;
  for (const OperationManual& manual : manuals) {
    std::vector<std::string> names{manual.name};
    if (!manual.alias.empty()) names.push_back(manual.alias);
    all.insert(all.end(), names.begin(), names.end());
    cases.push_back(
        {{"if", {{"required", {"op"}}, {"properties", {{"op", {{"enum", names}}}}}}}, {"then", step_with(manual)}});
  }
  const Json from_any_plugin{{"type", "string"}, {"pattern", R"(\.)"}};
  return {{"if", {{"type", "object"}}},
          {"then", {{"properties", {{"op", any_of({one_word_of(all), from_any_plugin})}}}, {"allOf", cases}}},
          {"else", {{"type", {"string", "number", "boolean"}}, {"description", "A formula."}}}};
}

}  // namespace

std::string job_schema(const std::vector<OperationManual>& manuals) {
  const FileFormats formats;
  keys::List input_keys = keys::file_input;
  for (const Option& option : formats.input_options()) input_keys.emplace_back(option.name);
  keys::List output_keys = formats.output_keys();
  output_keys.insert(output_keys.begin(), keys::any_output.begin(), keys::any_output.end());
  Json job{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "slabflow job"}, {"type", "object"}};
  job.update(with_keys(keys::job));
  Json& sections = job["properties"];
  sections["version"] = {{"enum", {1, "1"}}};
  sections["params"] = map_of({{"not", {{"type", "object"}}}});
  sections["inputs"] = map_of({{"if", {{"required", {"formula"}}}},
                               {"then", with_keys(keys::generated_input)},
                               {"else", with_keys(input_keys)}});
  sections["steps"] = map_of(reference("step"));
  sections["outputs"] = map_of(with_keys(output_keys));
  sections["slurm"] = with_keys(keys::slurm);
  std::vector<std::string> dtypes(dtype_count);
  for (int number = 0; number < dtype_count; ++number) dtypes[number] = name_of(static_cast<DType>(number));
  job["definitions"] = {{"dtype", one_word_of(dtypes)}, {"step", any_step(manuals)}};
  return job.dump(1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace slabflow::cli
