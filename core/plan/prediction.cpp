#include "core/plan/prediction.hpp"

#include "core/plan/fused_terms.hpp"
#include "core/plan/regions.hpp"
#include "core/plan/traffic.hpp"

namespace slabflow {
namespace {

/// The size of compressed data is not known beforehand.
constexpr double compressed_share = 0.5;
/// Scratch is never synced, and Linux lets unwritten pages take this share of the memory before it starts to write.
constexpr double cached_share = 0.1;

/// Times by what they go to.
class Shares {
 public:
  void add(const char* what, double seconds) { by_name_[what] += seconds; }
  void add(const Shares& other, double factor) {
    for (const auto& [what, seconds] : other.by_name_) by_name_[what] += seconds * factor;
  }
  double total() const {
    double sum = 0;
    for (const auto& [what, seconds] : by_name_) sum += seconds;
    return sum;
  }
  const char* greatest() const {
    return by_name_.empty() ? "" : std::ranges::max_element(by_name_, {}, &Map::value_type::second)->first.data();
  }

 private:
  using Map = std::map<std::string_view, double>;
  Map by_name_;
};

/// The time of one sweep on the rank that has most to do.
class PassModel {
 public:
  /// `occasional` is the share of the sweeps that also do what only `until` or a record needs.
  PassModel(const Graph& graph, const Plan& plan, const Pass& pass, const MachineModel& machine, double occasional)
      : graph_(graph),
        plan_(plan),
        pass_(pass),
        machine_(machine),
        occasional_(occasional),
        on_gpu_(plan.resources.on_gpu),
        traffic_(traffic_of(graph, plan, pass)),
        unit_(on_gpu_ || pass.tile.empty() ? pass.block : pass.tile),
        extents_(extents_for(graph, pass, unit_, true)),
        units_(elements_in(pass.split.largest_part()) / std::max(elements_in(unit_), 1.0)),
        always_(regions_for(graph, pass, Box::whole(pass.domain.shape), every_round)) {}

  PassTime time(bool is_replayed) const {
    // Lanes, the GPU, the bus and the disk work side by side, so the slowest sets the time. But without a GPU, a lane
    // that waits for the disk leaves its core idle.
    Shares longest = on_gpu_ ? std::ranges::max({threads(), kernels(), bus(), disk()}, {}, &Shares::total) : threads();
    if (!on_gpu_) longest.add(disk(), 1);
    const Shares exchange = this->exchange();
    const bool overlaps = !pass_.has_imports();
    if (overlaps && exchange.total() > longest.total()) longest = exchange;
    if (!overlaps) longest.add(exchange, 1);
    if (overlaps && exchange.total() > 0) longest.add("launches", shell_boxes() * launches() * machine_.launch);
    longest.add("launches", is_replayed ? 0 : machine_.sweep);
    double collectives = 0;
    for (const Root& root : pass_.roots) collectives = std::max(collectives, root.store() == none ? share_of(root) : 0);
    longest.add("network", collectives * machine_.collective * std::ceil(std::log2(plan_.resources.ranks)));
    return {longest.total(), 1, longest.greatest()};
  }

 private:
  double ranks_on_node() const {
    return std::min(plan_.resources.ranks, machine_.gpus > 0 ? machine_.gpus : machine_.cores);
  }
  double share_of(const Root& root) const { return (root.occasions & every_round) != 0 ? 1 : occasional_; }
  double elements_of(int task) const {
    return units_ * elements_in(extents_[task].box) * (always_[task].needed ? 1 : occasional_);
  }
  double bytes_of_task(int task) const {
    return elements_of(task) * static_cast<double>(bytes_of(graph_[pass_.tasks[task].node].dtype));
  }
  double bytes_of_root(const Root& root) const {
    return share_of(root) * elements_in(root.box_in(Box::whole(pass_.split.largest_part())).shape()) *
           static_cast<double>(bytes_of(graph_[root.node].dtype));
  }

  double rate(const char* kernel) const {
    return machine_.kernels.contains(kernel) ? machine_.kernels.at(kernel).seconds : 0;
  }

  double seconds_for_an_element(const formula::Program& program) const {
    using formula::Op;
    double seconds = 0;
    for (const formula::Instruction& instruction : program.code) {
      const Op op = instruction.op;
      if (op == Op::load || op == Op::scalar || op == Op::constant) continue;
      const double width = bytes_of(instruction.type()) < 8 ? 1 : 2;
      seconds += op == Op::uniform_random ? rate("random") : width * rate(is_transcendental(op) ? "exp" : "formula");
    }
    return seconds;
  }

  /// The elements of an operation's first input for each of its result, and at least 1.
  double shrinking_of(const Node& node) const {
    if (node.arrays.empty()) return 1;
    return std::max(
        elements_in(graph_[node.arrays[0].node].domain.shape) / std::max(elements_in(node.domain.shape), 1.0), 1.0);
  }

  /// The element is of the result or the first input, whichever has more.
  double seconds_for_an_element(const Node& node) const {
    const double taps = taps_of(node);
    const double width = node.arrays.empty() || bytes_of(graph_[node.arrays[0].node].dtype) < 8 ? 1 : 2;
    if (const auto known = machine_.kernels.find(node.invocation()->name); known != machine_.kernels.end())
      return width * known->second.seconds * std::pow(taps, known->second.growth);
    if (node.arrays.empty() || node.arrays[0].access.local)
      return width * rate("formula") * operations_of(graph_, node, 2);
    // Each element is touched once, and more often where long lines are sorted or transformed.
    return width * rate("formula") * 2 * std::log2(2 + taps / shrinking_of(node));
  }

  double arithmetic_of(int number) const {
    const Task& task = pass_.tasks[number];
    const Node& node = graph_[task.node];
    return elements_of(number) * (node.kind.is<Node::Formula>()
                                      ? seconds_for_an_element(task.program)
                                      : std::min(shrinking_of(node), taps_of(node)) * seconds_for_an_element(node));
  }

  double arithmetic_of(const Root& root) const {
    return root.kind.is<Root::ToReduce>()
               ? share_of(root) * elements_in(pass_.split.largest_part()) * seconds_for_an_element(graph_[root.node])
               : 0;
  }

  double launches() const {
    const auto is_alone = [](const Task& task) { return task.is_computed() && task.fusion == none; };
    const auto reduces = [](const Root& root) { return root.kind.is<Root::ToReduce>() && root.fusion == none; };
    return static_cast<double>(std::ssize(pass_.fusions) + std::ranges::count_if(pass_.tasks, is_alone) +
                               std::ranges::count_if(pass_.roots, reduces));
  }

  double shell_boxes() const {
    return 2.0 *
           static_cast<double>(std::ranges::count_if(pass_.split.grid(), [](Index pieces) { return pieces > 1; }));
  }

  /// On a GPU, each kernel is bound by its arithmetic or by its memory.
  Shares kernels() const {
    Shares shares;
    const auto add_kernel = [&](double arithmetic, double bytes) {
      shares.add(arithmetic > bytes * machine_.memory ? "kernels" : "memory",
                 std::max(arithmetic, bytes * machine_.memory));
    };
    const auto bytes_read = [&](const std::vector<Task::Input>& inputs) {
      double bytes = 0;
      for (const Task::Input& input : inputs) bytes += bytes_of_task(input.task);
      return bytes;
    };
    for (const Fusion& fusion : pass_.fusions) {
      double arithmetic = 0;
      double bytes = bytes_read(fusion.inputs);
      for (const int task : fusion.tasks) arithmetic += arithmetic_of(task);
      for (const auto& [task, root] : fusion.outputs) {
        if (task != none) bytes += bytes_of_task(task);
        if (task == none) arithmetic += arithmetic_of(pass_.roots[root]);
        if (task == none && !pass_.roots[root].kind.is<Root::ToReduce>()) bytes += bytes_of_root(pass_.roots[root]);
      }
      add_kernel(arithmetic, bytes);
    }
    for (int i = 0; i < std::ssize(pass_.tasks); ++i) {
      const Task& task = pass_.tasks[i];
      if (task.is_computed() && task.fusion == none)
        add_kernel(arithmetic_of(i), bytes_of_task(i) + bytes_read(task.inputs));
    }
    for (const Root& root : pass_.roots) {
      if (root.kind.is<Root::ToReduce>() && root.fusion == none)
        add_kernel(arithmetic_of(root), share_of(root) * bytes_read(root.inputs));
    }
    shares.add("launches", std::ceil(units_) * launches() * machine_.launch);
    return shares;
  }

  /// The bytes that a rank moves between its kernels' memory and places like these.
  double bytes_moved(std::initializer_list<Place> places, bool with_files) const {
    const auto is_there = [&](int store) {
      return store != none && std::ranges::count(places, plan_.stores[store].place) > 0;
    };
    double bytes = with_files ? (traffic_.read + traffic_.written) / plan_.resources.ranks : 0;
    for (int i = 0; i < std::ssize(pass_.tasks); ++i) {
      const std::optional<Place>& import = pass_.tasks[i].import;
      if (import ? std::ranges::count(places, *import) > 0 : is_there(pass_.tasks[i].store()))
        bytes += bytes_of_task(i);
    }
    for (const Root& root : pass_.roots) bytes += is_there(root.store()) ? bytes_of_root(root) : 0;
    return bytes;
  }

  /// What the lanes do on the host.
  Shares threads() const {
    Shares all;
    all.add("copying",
            (bytes_moved({Place::scratch}, true) - traffic_.decoded / plan_.resources.ranks) * machine_.copy);
    all.add("decoding", traffic_.decoding / plan_.resources.ranks * machine_.decode);
    for (const Root& root : pass_.roots) {
      if (root.kind.is<Root::ToFile>())
        all.add("encoding", bytes_of_root(root) * root.saved_in(graph_).encoding_cost * machine_.encode);
      if (!on_gpu_) all.add("kernels", arithmetic_of(root));
    }
    for (int i = 0; !on_gpu_ && i < std::ssize(pass_.tasks); ++i)
      all.add("kernels", pass_.tasks[i].is_computed() ? arithmetic_of(i) : 0);
    if (!on_gpu_) all.add("memory", bytes_moved({Place::backend}, false) * machine_.memory);
    if (!on_gpu_) all.add("launches", std::ceil(units_) * launches() * machine_.launch);
    const double blocks = elements_in(pass_.split.largest_part()) / std::max(elements_in(pass_.block), 1.0);
    const double busy = std::clamp<double>(blocks, 1, std::min(pass_.lanes, plan_.resources.threads));
    Shares each;
    each.add(all, std::clamp(busy * ranks_on_node() / machine_.cores, machine_.lone_thread, 1.0) / busy);
    return each;
  }

  Shares bus() const {
    Shares shares;
    shares.add("bus", bytes_moved({Place::host, Place::scratch}, true) * machine_.bus);
    return shares;
  }

  Shares disk() const {
    const double spilled_on_node = traffic_.spilled / plan_.resources.ranks * ranks_on_node();
    const bool stays_cached = spilled_on_node < cached_share * static_cast<double>(machine_.host_bytes);
    double written = stays_cached ? 0 : traffic_.spilled;
    for (const Root& root : pass_.roots) {
      if (!root.kind.is<Root::ToFile>()) continue;
      written += bytes_of_root(root) * plan_.resources.ranks *
                 (root.saved_in(graph_).encoding_cost > 0 ? compressed_share : 1);
    }
    Shares shares;
    shares.add("disk",
               (traffic_.read - (1 - compressed_share) * traffic_.decoded) * machine_.read + written * machine_.write);
    if (stays_cached) shares.add("scratch", traffic_.spilled / plan_.resources.ranks * machine_.spill);
    return shares;
  }

  Shares exchange() const {
    Shares shares;
    if (traffic_.exchanged == 0) return shares;
    const double bytes = traffic_.exchanged / plan_.resources.ranks;
    const double through_the_host = on_gpu_ && !plan_.resources.device_messages ? 2 * machine_.bus : 0;
    // The buffer of a batch holds what is sent and what arrives, and has room for two pieces.
    const double batches = std::ceil(bytes / static_cast<double>(plan_.staging_bytes));
    shares.add("network", batches * machine_.message + bytes * (machine_.network + through_the_host));
    if (on_gpu_) shares.add("launches", 2 * shell_boxes() * machine_.launch);
    return shares;
  }

  const Graph& graph_;
  const Plan& plan_;
  const Pass& pass_;
  const MachineModel& machine_;
  double occasional_;
  bool on_gpu_;
  Traffic traffic_;
  Coords unit_;  ///< what a kernel is called for
  std::vector<TaskExtents> extents_;
  double units_;
  std::vector<TaskRegion> always_;
};

/// The share of a stage's sweeps that fall in rounds which are tested or recorded.
double occasional_share(const Graph& graph, const Loop& loop, const Stage& stage) {
  double rounds = loop.until != no_node ? 1 / static_cast<double>(loop.every) : 0;
  for (const NodeId record : loop.records)
    rounds = std::max(rounds, 1 / static_cast<double>(graph[record].kind.as<Node::Recorded>().every));
  return stage.runs_per_round > rounds ? rounds / stage.runs_per_round : 1;
}

/// Whether the rounds of the loop that begins at this stage are likely to run without the host.
bool is_replayed(const Graph& graph, const Plan& plan, const Stage& begin) {
  const auto stays_on_device = [&](const Root& root) {
    return (root.occasions & every_round) == 0 || needs_no_host(graph, root);
  };
  return plan.resources.on_gpu && plan.resources.ranks == 1 &&
         std::all_of(&begin + 1, &plan.stages[begin.partner], [&](const Stage& stage) {
           if (stage.kind != Stage::Kind::pass) return stage.kind == Stage::Kind::scalar;
           const Pass& pass = plan.passes[stage.index];
           return pass.resident && std::ranges::all_of(pass.roots, stays_on_device);
         });
}

}  // namespace

double taps_of(const Node& node) {
  double taps = 0;
  for (const Edge& edge : node.arrays) {
    double read = 1;
    for (const AxisAccess& along : edge.access.axes)
      read *= static_cast<double>(std::max<Index>(along.count() / along.divisor, 1));
    taps = std::max(taps, read);
  }
  return std::max(taps, 1.0);
}

Prediction predict(const Graph& graph, const Plan& plan, const MachineModel& machine) {
  Prediction prediction{std::vector<PassTime>(plan.passes.size()), machine.start};
  std::vector<const Loop*> loops;
  std::vector<bool> replayed;
  const std::vector<double> runs = runs_of_stages(graph, plan.stages);
  for (size_t i = 0; i < plan.stages.size(); ++i) {
    const Stage& stage = plan.stages[i];
    if (stage.kind == Stage::Kind::loop_begin) {
      const Loop& loop = *loops.emplace_back(&graph.loops[stage.index]);
      replayed.push_back(is_replayed(graph, plan, stage));
      prediction.is_at_most = prediction.is_at_most || (loop.until != no_node && !loop.is_unlimited);
    }
    if (stage.kind == Stage::Kind::loop_end) {
      loops.pop_back();
      replayed.pop_back();
    }
    if (stage.kind != Stage::Kind::pass || plan.passes[stage.index].domain.shape.product() == 0) continue;
    const double occasional = loops.empty() ? 1 : occasional_share(graph, *loops.back(), stage);
    PassTime& time = prediction.passes[stage.index] =
        PassModel(graph, plan, plan.passes[stage.index], machine, occasional)
            .time(!replayed.empty() && replayed.back());
    time.runs = runs[i];
    prediction.seconds += time.seconds();
  }
  return prediction;
}

}  // namespace slabflow
