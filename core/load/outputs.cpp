// The outputs of a job: what each file holds. How it does so is up to its format.
#include "core/base/text.hpp"
#include "core/job/keys.hpp"
#include "core/load/loader.hpp"

namespace slabflow {
namespace {

/// Refuses the keys that this output's format lacks. A key that another format has gets a message of its own.
void check_keys(const Tree& entry, const FormatSchema& schema, const std::vector<std::string>& keys_of_formats) {
  std::vector<std::string> own = keys::any_output;
  for (const Option& option : schema) own.emplace_back(option.name);
  for (const Tree& option : entry.items) {
    if (std::ranges::count(own, option.key) > 0 || std::ranges::count(keys_of_formats, option.key) == 0) continue;
    refuse(entry.key_where,
           "the option '{0}' does not apply to a {1} file; remove it, or choose another file format. A {1} output "
           "accepts only these keys: {2}",
           option.key, std::filesystem::path(entry.key).extension().string(), fmt::join(own, ", "));
  }
  entry.allow_only(own, "output key");
}

}  // namespace

Output::Request JobLoader::read_output(const Tree& entry) {
  Output::Request request;
  OutputSpec& spec = request.spec;
  spec.path = entry.key;
  spec.where = entry.key_where;
  spec.point = job_.point;
  if (!spec.path.has_filename()) refuse(entry.key_where, "the output '{}' must be the name of a file", entry.key);
  if (entry.key.starts_with("~/") || entry.key.starts_with("$HOME/"))
    refuse(entry.key_where,
           "'{}' would not go to your home folder, since a job does not expand ~ or $HOME; write ${{env.HOME}} instead",
           entry.key);
  if (entry.is_map()) {
    const FormatSchema schema = at_location(spec.where, [&] { return context_.formats.output_options(spec.path); });
    check_keys(entry, schema, context_.formats.output_keys());
    spec.options = read_format_options(schema, entry);
    constexpr Index most_of_lustre = 2000;
    if (const Tree* stripes = entry.find("stripes"))
      spec.stripes = read_integer(*stripes, "stripes", 0, most_of_lustre);
  }
  const Tree& names = entry.is_map() ? entry.require("save", "an output") : entry;
  if (names.kind == Tree::Kind::empty || names.as_list().empty()) {
    refuse(entry.key_where, "the output '{}' names nothing to save; list the steps or inputs that go in this file",
           entry.key);
  }
  for (const Tree* name : names.as_list()) name->is_map() ? save_at_paths(*name, request) : save(*name, request);
  state_axes(entry, request);
  return request;
}

void JobLoader::save_at_paths(const Tree& names, Output::Request& request) {
  if (names.items.empty()) refuse(names.where, "this map names nothing to save; write it as {{/entry/data: NAME}}");
  for (const Tree& name : names.items) {
    const std::filesystem::path path = (std::filesystem::path("/") / name.key).lexically_normal();
    if (!path.has_filename() || name.key.find("..") != std::string::npos)
      refuse(name.key_where, "'{}' is not a valid path for an array inside the file; write a path such as /entry/data",
             name.key);
    const size_t before = request.spec.arrays.size();
    save(name, request);
    if (request.spec.arrays.size() == before) refuse(name.where, "'{}' is saved in this file already", name.text);
    for (SavedArray& array : std::span(request.spec.arrays).subspan(before))
      array.path = path.string() + path_of(array.name).substr(std::min(name.text.size(), array.name.size()) + 1);
  }
}

/// Reads an output's `dims`, `spacing` and `unit`. They apply to the arrays that they fit, and must fit at least one.
void JobLoader::state_axes(const Tree& entry, Output::Request& request) {
  std::vector<NodeId> nodes = request.arrays;
  nodes.insert(nodes.end(), request.steps.begin(), request.steps.end());
  request.stated.resize(nodes.size());
  std::exception_ptr misfit;
  bool fits = false;
  for (size_t i = 0; i < nodes.size() && entry.is_map(); ++i) {
    const Node& node = graph_[nodes[i]];
    if (node.domain.axes() == 0 || node.kind.is<Node::Column>()) continue;
    try {
      request.stated[i] = read_stated_axes(entry, node.annotation);
      fits = true;
    } catch (const UserError&) {
      if (!misfit) misfit = std::current_exception();
    }
  }
  if (misfit && !fits) std::rethrow_exception(misfit);
}

void JobLoader::save(const Tree& name, Output::Request& request) {
  OutputSpec& spec = request.spec;
  const auto add = [&](const std::string& full_name, NodeId id) {
    if (std::ranges::count(spec.arrays, full_name, &SavedArray::name) > 0) return;
    spec.arrays.push_back({full_name, SLABFLOW_BOOL, {}});
    request.arrays.push_back(id);
  };
  const std::string& text = name.as_text("a name");
  if (!is_identifier(text) || results_of(text, name.where)[0].name.empty()) return add(text, node_named(name));

  const Results& results = results_of(text, name.where);
  const Node& first = graph_[results[0].node];
  const bool has_table = first.kind.is<Node::Column>() || (first.keyed_source() != no_node && first.arrays.empty());
  const NodeId maker = has_table ? first.after[0] : results[0].node;
  SavedStep step{text, {}, {}, graph_[maker].granule(0), has_table};
  for (const NamedNode& result : results) {
    step.results.push_back(result.name);
    // Arrays that a tiled operation makes only on demand are saved only by their own names.
    if (!has_table || graph_[result.node].arrays.empty()) add(text + "." + result.name, result.node);
  }
  if (std::ranges::count(spec.steps, text, &SavedStep::name) > 0) return;
  spec.steps.push_back(step);
  request.steps.push_back(maker);
}

}  // namespace slabflow
