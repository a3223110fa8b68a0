// Chooses the runs of tasks that share a kernel on a GPU: each is as long as the registers allow.
#include <set>
#include "core/fusion/layout.hpp"
#include "core/plan/cuts.hpp"
#include "core/plan/fused_terms.hpp"
#include "core/plan/phases.hpp"

namespace slabflow {
namespace {

bool can_fuse(const Graph& graph, const Pass& pass, const Task& task) {
  const Node& node = graph[task.node];
  if (!task.aligned || !node.domain.same_as(pass.domain)) return false;
  if (node.kind.is<Node::Formula>()) return !task.program.has_complex();
  if (stencil_of(node) == nullptr) return false;
  // A fused kernel reflects at most once.
  const Coords reach = node.arrays[0].access.reach();
  for (int axis = 0; axis < reach.size(); ++axis) {
    if (reach[axis] >= node.domain.shape[axis]) return false;
  }
  return can_continue(node.domain, wrapped_axes(node), {}, reach);
}

/// The last task to run that this root reads, or none.
int latest_input(const Pass& pass, const Root& root) {
  int latest = none;
  for (const Task::Input& input : root.inputs) {
    if (pass.tasks[input.task].is_computed() && (latest == none || input.task < latest)) latest = input.task;
  }
  return latest;
}

/// The kernel of these tasks, if they fit one.
std::optional<Fusion> fusion_of(const Graph& graph, const Pass& pass, const std::vector<int>& tasks) {
  Fusion fusion{tasks};
  const auto is_member = [&](int task) { return std::ranges::count(tasks, task) > 0; };
  std::set<int> read_outside;
  const auto note_reads = [&](const std::vector<Task::Input>& inputs) {
    for (const Task::Input& input : inputs) {
      if (is_member(input.task)) read_outside.insert(input.task);
    }
  };
  for (int i = 0; i < tasks[0]; ++i) {
    if (!is_member(i)) note_reads(pass.tasks[i].inputs);
  }
  for (const int task : tasks) {
    if (pass.tasks[task].watches_nan) note_reads(pass.tasks[task].inputs);
  }
  for (int i = 0; i < std::ssize(pass.roots); ++i) {
    const Root& root = pass.roots[i];
    if (is_member(latest_input(pass, root)) &&
        (!root.kind.is<Root::ToReduce>() || accumulator_of(graph[root.node]) != nullptr)) {
      fusion.outputs.push_back({none, i});
    } else {
      note_reads(root.inputs);
    }
  }
  for (const int task : read_outside) fusion.outputs.push_back({task, none});
  write_terms(graph, pass, fusion);
  return fusion::lay_out(fusion.program) ? std::optional(std::move(fusion)) : std::nullopt;
}

void adopt(const Graph& graph, Fusion fusion, Pass& pass) {
  // An operation's own kernel is faster than a fused one that does nothing else, but only a fused one can take its
  // scalars from the device.
  const bool reduces =
      std::ranges::any_of(fusion.program.outputs, [](const auto& each) { return !each.accumulator.empty(); });
  const bool has_changing_scalars = std::ranges::any_of(fusion.program.terms, [](const fusion::Term& term) {
    return term.kind.is<fusion::Term::Uniform>() && !term.kind.as<fusion::Term::Uniform>().on_device.empty();
  });
  if (fusion.tasks.size() == 1 && !reduces && !has_changing_scalars) return;
  const auto number = static_cast<int>(pass.fusions.size());
  for (const int index : fusion.tasks) {
    Task& task = pass.tasks[index];
    task.fusion = number;
    task.in_registers = std::ranges::count(fusion.outputs, index, &Fusion::Output::task) == 0;
    for (const Task::Input& input : task.inputs) pass.tasks[input.task].periodic |= wrapped_axes(graph[task.node]);
  }
  for (const Fusion::Output& output : fusion.outputs) {
    if (output.root != none) pass.roots[output.root].fusion = number;
  }
  pass.fusions.push_back(std::move(fusion));
}

/// A fused window applies its modes in registers, so only the others need ghost cells.
void drop_ghosts(const Graph& graph, Pass& pass) {
  for (Task& task : pass.tasks) task.ghosts = false;
  for (const Task& task : pass.tasks) {
    if (task.fusion != none || !graph[task.node].has_pattern(SLABFLOW_WINDOW)) continue;
    for (const Task::Input& input : task.inputs) pass.tasks[input.task].ghosts = true;
  }
}

}  // namespace

void fuse_tasks(const Graph& graph, const Plan& plan, Pass& pass) {
  if (!plan.resources.on_gpu || !plan.resources.fuses || pass.domain.shape.product() == 0) return;
  std::optional<Fusion> open;
  for (auto index = static_cast<int>(pass.tasks.size()) - 1; index >= 0; --index) {
    if (!pass.tasks[index].is_computed()) continue;
    const bool may_join = can_fuse(graph, pass, pass.tasks[index]);
    std::optional<Fusion> longer;
    if (open && may_join) {
      std::vector<int> tasks = open->tasks;
      tasks.push_back(index);
      longer = fusion_of(graph, pass, tasks);
    }
    if (open && !longer) adopt(graph, std::move(*open), pass);
    open = longer || !may_join ? std::move(longer) : fusion_of(graph, pass, {index});
  }
  if (open) adopt(graph, std::move(*open), pass);
  drop_ghosts(graph, pass);
}

}  // namespace slabflow
