#include "core/execute/rehearsal.hpp"

#include <deque>

namespace slabflow {
namespace {

/// Aligned as real memory is. Nothing reads it.
std::byte* nowhere() { return bits_as<std::byte*>(uintptr_t{1} << 40); }

class RehearsingDevice : public Device {
 public:
  explicit RehearsingDevice(Device& real) : real_(real) {}
  bool is_gpu() const override { return true; }
  std::string name() const override { return real_.name(); }
  int multiprocessors() const override { return real_.multiprocessors(); }
  int capability() const override { return real_.capability(); }
  Memory allocate(Index /*bytes*/) override {
    return {nowhere(), [](std::byte* /*memory*/) {}};
  }
  std::unique_ptr<Queue> make_queue(Meter& /*meter*/, bool /*urgent*/) override {
    return std::make_unique<RehearsingQueue>(real_);
  }

 private:
  struct RehearsingQueue : Queue {
    explicit RehearsingQueue(Device& device) : real(device) {}
    void copy(const View& /*from*/, const View& /*to*/) override {}
    void fill(Index* /*words*/, Index /*count*/, Index /*value*/) override {}
    void fill_ghosts(const GhostFill& /*fill*/) override {}
    void mark_nan(const View& /*view*/, Index* /*least*/, Index /*mark*/) override {}
    void upload(void* /*to*/, const void* /*from*/, Index /*bytes*/) override {}
    void download(void* to, const void* /*from*/, Index bytes) override { std::memset(to, 0, bytes); }
    void launch(const slabflow_launch& launch) override { real.compile_ahead(launch); }
    void timed(Phase /*phase*/, Index /*bytes*/, const std::function<void()>& enqueue) override { enqueue(); }
    Device& real;
  };

  Device& real_;
};

/// Users' plugins and tiled operations launch kernels of their own, which would really run.
bool can_rehearse(const Node& node) {
  const Invocation* invocation = node.invocation();
  return invocation == nullptr ||
         (invocation->is_built_in() && !node.lacks_cuda() && !node.has_rows() && invocation->late_nodes().empty());
}

void rehearse(const PassContext& run, const Pass& pass, const Box& part, Lane& lane) {
  const Graph& graph = run.graph;
  const HostArray zero = HostArray::scalar(0.0);
  const Values zeros = [&](NodeId /*id*/) -> const HostArray& { return zero; };
  std::deque<Store> stores;
  const auto store_for = [&](int index) -> Store* {
    const StorePlan* plan = index == none ? nullptr : &run.plan.stores[index];
    const std::optional<Box> own =
        plan != nullptr && plan->place == Place::backend ? plan->split.part(run.rank.comm.rank()) : std::nullopt;
    if (!own) return nullptr;
    const Node& node = graph[plan->node];
    return &stores.emplace_back(Place::backend,
                                View::pitched(nowhere(), node.dtype, plan->held(*own, node.domain.shape)));
  };
  BoundPass bound{graph, pass, any_occasion, std::vector<BoundTask>(pass.tasks.size()),
                  std::vector<BoundRoot>(pass.roots.size())};
  bound.moves_data = false;
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    const Task& task = pass.tasks[i];
    if (task.is_computed() && task.fusion == none && can_rehearse(graph[task.node]))
      bound.tasks[i].kernel.emplace(graph, pass, task, zeros);
    if (!task.import) bound.tasks[i].holder = store_for(task.store());
  }
  std::deque<fusion::Kernel> kernels;
  for (const Fusion& fusion : pass.fusions) bound.fusions.push_back({&kernels.emplace_back(fusion.program)});
  std::deque<std::vector<Index>> carries;
  for (size_t i = 0; i < pass.roots.size(); ++i) {
    const Root& root = pass.roots[i];
    const Node& node = graph[root.node];
    BoundRoot& own = bound.roots[i];
    own.store = store_for(root.store());
    own.active = !root.kind.is<Root::ToReduce>() || (can_rehearse(node) && node.kind.as<Node::Reduce>().round == 0);
    if (own.active && root.kind.is<Root::ToReduce>())
      own.carry = &carries.emplace_back(own.reduction.emplace(node, zeros).signature().carry_words);
  }
  lane.begin(bound, nowhere());
  lane.run(BoxGrid(part, pass.block)[0]);
}

}  // namespace

void compile_ahead(const PassContext& run, int first_stage) {
  if (!run.rank.device.is_gpu()) return;
  RehearsingDevice device(run.rank.device);
  Meter unused;
  Lane lane(device, unused, run.plan.staging_bytes);
  for (const Stage& stage : std::span(run.plan.stages).subspan(first_stage)) {
    const Pass* pass = stage.kind == Stage::Kind::pass ? &run.plan.passes[stage.index] : nullptr;
    const std::optional<Box> part =
        pass != nullptr && stage.runs_per_round > 0 ? pass->split.part(run.rank.comm.rank()) : std::nullopt;
    try {
      if (part) rehearse(run, *pass, *part, lane);
    } catch (const std::runtime_error&) {
      // An error that is real will come again when the pass runs.
    }
  }
}

}  // namespace slabflow
