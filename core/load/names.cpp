// Resolves the names of a job, building each step when it is first used.
#include "core/base/text.hpp"
#include "core/load/loader.hpp"

namespace slabflow {
namespace {

constexpr size_t deepest_forward_reference = 256;

}  // namespace

void JobLoader::keep(const std::string& name) {
  if (!is_identifier(name)) return graph_.keep({name, node_named(name, {})});
  for (const NamedNode& result : results_of(name, {}))
    graph_.keep({result.name.empty() ? name : name + "." + result.name, result.node});
}

void JobLoader::declare(Scope& scope, const Tree& entries, Binding::Kind kind) {
  for (const Tree& entry : entries.items) {
    check_name(entry);
    for (const Scope* visible = &scope; visible != nullptr; visible = visible->outer) {
      if (const auto found = visible->bindings.find(entry.key); found != visible->bindings.end()) {
        refuse(entry.key_where, "the name '{}' is already used on line {}", entry.key,
               found->second.entry->key_where.line);
      }
    }
    scope.bindings[entry.key] = {kind, &entry};
  }
}

const Results& JobLoader::results_of(const std::string& name, const Location& where) {
  Scope* const owner = scope_of(name);
  if (owner == nullptr) {
    std::vector<std::string> names;
    for (const Scope* visible = scope_; visible != nullptr; visible = visible->outer) {
      for (const auto& entry : visible->bindings) names.push_back(entry.first);
    }
    throw UserError(where, unknown_name("name", name, names));
  }
  Binding& binding = owner->bindings[name];
  std::optional<Results>& made =
      shared_ != nullptr && owner == &top_ ? shared_->results_of(job_, name) : binding.results;
  if (made) return *made;
  if (binding.kind == Binding::Kind::param && binding.entry->is_list())
    refuse(where,
           "the param '{}' is a list, but is used as a number here; make a separate param for each value that a "
           "formula needs",
           name);

  if (auto link = std::ranges::find(building_, binding.entry); link != building_.end()) {
    std::string cycle;
    for (; link != building_.end(); ++link) cycle += (*link)->key + " -> ";
    refuse(where, "the steps form a cycle: {}{}; a step cannot use its own result, so use op: iterate to repeat steps",
           cycle, name);
  }
  if (building_.size() == deepest_forward_reference) {
    refuse(where,
           "more than {} steps in a row each use a step that is written below them; write each step after those that "
           "it uses",
           deepest_forward_reference);
  }
  building_.push_back(binding.entry);
  Scope* const user = std::exchange(scope_, owner);
  const GraphBuilder::Step outer =
      graph_.enter({(shared_ != nullptr && shared_->varies(name) ? job_.point.prefix() : "") + scope_->prefix + name,
                    binding.entry->where});
  const Results& results = made.emplace(at_location(binding.entry->where, [&] { return build_binding(binding); }));
  graph_.enter(outer);
  scope_ = user;
  building_.pop_back();
  return results;
}

JobLoader::Scope* JobLoader::scope_of(const std::string& name) const {
  Scope* owner = scope_;
  while (owner != nullptr && !owner->bindings.contains(name)) owner = owner->outer;
  return owner;
}

Results JobLoader::build_binding(const Binding& binding) {
  const Tree& entry = *binding.entry;
  if (binding.kind == Binding::Kind::input) return {{"", build_input(entry)}};
  if (binding.kind == Binding::Kind::step) return build_step(entry);
  if (const auto number = parse_number(entry.text)) return {{"", graph_.constant(*number)}};
  try {
    if (const NodeId id = build_formula(entry); graph_.constant_value(id) != nullptr) return {{"", id}};
  } catch (const UserError&) {
    // Text that is no formula gets the same plain message as a formula over arrays.
  }
  refuse(entry.where, "the param '{}' is used as a number, but is '{}'{}", entry.key, entry.text,
         entry.text.find(',') == std::string::npos ? "" : "; write a list in brackets, as in [1, 2]");
}

const Tree& JobLoader::or_list_param(const Tree& tree) const {
  const Tree* param = tree.is_text() ? job_.params.find(tree.text) : nullptr;
  return param != nullptr && param->is_list() ? *param : tree;
}

NodeId JobLoader::node_named(const std::string& name, const Location& where) {
  const size_t dot = name.find('.');
  const std::string step = name.substr(0, dot);
  const std::string wanted = dot == std::string::npos ? "" : name.substr(dot + 1);
  const Results& results = results_of(step, where);
  const auto is_found_in_loop = [&](Index source) {
    const auto id = static_cast<NodeId>(source);
    return id != no_node && graph_[id].kind.is<Node::Reduce>() && graph_[id].loop != no_loop;
  };
  std::vector<std::string> names;
  for (const NamedNode& result : results) {
    if (result.name != wanted || name.ends_with('.')) {
      names.push_back(step + "." + result.name);
    } else if (std::ranges::any_of(graph_[result.node].domain.length_source, is_found_in_loop)) {
      refuse(where,
             "the length of '{}' depends on the data and could change from round to round, which iterate does not "
             "allow; compute it outside the loop",
             name);
    } else {
      return result.node;
    }
  }
  if (results[0].name.empty())
    refuse(where, "'{0}' has a single result, so there is no '{1}'; write just '{0}'", step, name);
  if (wanted.empty()) refuse(where, "'{}' has several results; name one of {}", step, fmt::join(names, ", "));
  throw UserError(where, unknown_name("result", name, names));
}

NodeId JobLoader::node_named(const Tree& name) {
  const std::string text(trimmed(name.as_text("a name")));
  if (!std::ranges::all_of(split(text, '.'), is_identifier)) {
    refuse(name.where,
           "expected a name, but found '{}'; put a formula in a step of its own, and give that step's name here", text);
  }
  return node_named(text, name.where);
}

}  // namespace slabflow
