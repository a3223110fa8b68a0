// Carries the lengths that a run has found through a graph. No text is read again, and no node is added.
#include <set>

#include "core/graph/shapes.hpp"

namespace slabflow {
namespace {

class Reshaper {
 public:
  Reshaper(Graph& graph, const FoundLengths& found) : graph_(graph), found_(found) {}

  /// `selection` replaces that of a node that selects for an output.
  void reshape(NodeId id, const std::string* selection = nullptr) {
    Node& node = graph_.nodes[id];
    const std::vector<NodeId> inputs = node.dependencies();
    const auto can_change = [&](NodeId input) {
      return graph_[input].domain.is_open() || graph_[input].kind.is<Node::Picked>();
    };
    if (!can_change(id) && std::ranges::none_of(inputs, can_change)) return;
    if (node.kind.is<Node::Kernel>()) prepare_again(node.kind.as<Node::Kernel>().invocation, selection);
    if (node.kind.is<Node::Reduce>()) prepare_again(node.kind.as<Node::Reduce>().invocation, nullptr);
    at_location(node.where, [&] { infer_shape(graph_, found_, id, node); });
  }

 private:
  /// The nodes of one step go on sharing their invocation.
  void prepare_again(std::shared_ptr<const Invocation>& invocation, const std::string* selection) {
    std::shared_ptr<Invocation>& fresh = prepared_[invocation];
    if (!fresh) {
      fresh = std::make_shared<Invocation>(*invocation);
      if (selection != nullptr) fresh->values[0].text = *selection;
      prepare_invocation(graph_, *fresh);
    }
    invocation = fresh;
  }

  Graph& graph_;
  const FoundLengths& found_;
  std::map<std::shared_ptr<const Invocation>, std::shared_ptr<Invocation>> prepared_;
};

/// Adds to the live nodes those whose shapes an output or a live length is taken from.
std::vector<bool> nodes_to_reshape(const Graph& graph, std::vector<bool> wanted) {
  for (const Output& output : graph.outputs) {
    for (const NodeId id : output.request.arrays) wanted[id] = true;
    for (const NodeId id : output.request.steps) wanted[id] = true;
  }
  for (auto id = static_cast<NodeId>(wanted.size()) - 1; id >= 0; --id) {
    if (!wanted[id]) continue;
    for (const NodeId dependency : graph[id].dependencies()) wanted[dependency] = true;
    if (const auto* length = graph[id].kind.find<Node::Length>()) wanted[length->array] = true;
  }
  return wanted;
}

}  // namespace

Graph with_lengths(Graph graph, const std::vector<bool>& live, const FoundLengths& found,
                   const OutputChecker& formats) {
  const std::vector<bool> wanted = nodes_to_reshape(graph, live);
  std::set<NodeId> selections;
  for (const Output& output : graph.outputs) {
    for (const auto& [entry, id] : output.selections) selections.insert(id);
  }
  Reshaper reshaper(graph, found);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (wanted[id] && !selections.contains(id)) reshaper.reshape(id);
  }
  for (Output& output : graph.outputs) {
    lay_out(graph, found, formats, output);
    for (const auto& [entry, id] : output.selections) reshaper.reshape(id, &output.spec.arrays[entry].selection);
    describe_saved_arrays(graph, output);
  }
  return graph;
}

}  // namespace slabflow
