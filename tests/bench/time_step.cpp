// Times the step `result` of jobs, through the runtime that runs them, with their inputs already in the back end's
// memory. Usage: time_step cpu|cuda. For each job file named on a line of standard input it prints the milliseconds
// of one run of that step, after it has also run the whole job, so that the caller can check its outputs. A loop
// is timed once, from its first round to its last. The times of a step's passes and loops are added up.
#include <iostream>

#include "core/session/run.hpp"
#include "io/formats.hpp"
#include "tests/support/plugins.hpp"

namespace slabflow::test {
namespace {

constexpr const char* timed_step = "result";

/// The inputs, and those results of the step that a job would keep.
std::vector<NodeId> pinned_arrays(const CheckedJob& job, const std::vector<bool>& live) {
  std::vector<NodeId> pinned;
  for (const auto& [name, id] : job.graph().names) {
    const Node& node = job.graph()[id];
    const bool is_kept_result = node.kind.is<Node::Column>() || (node.keyed_source() != no_node && live[id]);
    if (job.job().inputs.find(name) != nullptr || name == timed_step ||
        (name.starts_with(timed_step) && is_kept_result))
      pinned.push_back(id);
  }
  return pinned;
}

/// The median of several batches, each of about a fortieth of a second.
double seconds_per_run(Executor& executor) {
  const auto batch = [&](Index runs) {
    const double start = Meter::now();
    for (Index run = 0; run < runs; ++run) executor.repeat_next();
    executor.finish();
    return (Meter::now() - start) / static_cast<double>(runs);
  };
  batch(1);
  const Index runs = std::max<Index>(convert<Index>(0.025 / batch(1)), 1);
  std::array<double, 7> times{};
  for (double& time : times) time = batch(runs);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double time_step(const CheckedJob& job, const Communicator& comm, const Machine& machine) {
  RankContext rank{comm, *machine.device, "."};
  Graph graph = job.graph();
  std::vector<NodeId> pinned = pinned_arrays(job, job.plan(machine.resources).live);
  // What the job saves stays in memory here, as a peer's answer does. A timed pass might otherwise write it.
  for (const Output& output : std::exchange(graph.outputs, {})) {
    for (const NodeId id : output.nodes) {
      if (std::ranges::count(pinned, id) == 0) pinned.push_back(id);
    }
  }
  OutputFiles no_files({}, comm, nullptr);
  Executor executor(rank, graph, make_plan(graph, machine.resources, pinned), {{{}, 0}, "", {}, job.files(), no_files},
                    job.formats());
  const PassContext& run = executor.context();
  const auto is_timed = [&](const Root& root) { return run.graph[root.node].label == timed_step; };
  double seconds = 0;
  for (int stage = 0; stage < std::ssize(run.plan.stages); ++stage) {
    const Stage next = run.plan.stages[stage];
    if (next.kind == Stage::Kind::loop_begin && run.graph[run.graph.loops[next.index].node].label == timed_step) {
      executor.run_until(stage);
      const double start = Meter::now();
      executor.run_until(next.partner + 1);
      seconds += Meter::now() - start;
      stage = next.partner;
      continue;
    }
    if (next.kind != Stage::Kind::pass || std::ranges::none_of(run.plan.passes[next.index].roots, is_timed)) continue;
    executor.run_until(stage);
    seconds += seconds_per_run(executor);
  }
  return seconds;
}

void serve(Backend backend) {
  const Communicator comm(MPI_COMM_WORLD);
  const Machine machine =
      claim_machine(comm, {backend, std::nullopt, backend == Backend::cpu ? std::optional(1) : std::nullopt});
  const FileFormats formats;
  for (std::string file; std::getline(std::cin, file);) {
    try {
      const CheckedJob job(parse_job(read_job_text(file), file), Registry(plugin_folder()), formats);
      run_job(job, comm, machine, {.force = true});
      const double seconds = time_step(job, comm, machine);
      std::cout << 1000 * seconds << std::endl;
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
      std::cout << "nan" << std::endl;
    }
  }
}

}  // namespace
}  // namespace slabflow::test

int main(int argc, char** argv) {
  using slabflow::Backend;
  if (argc != 2) return 2;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  slabflow::test::serve(std::string(argv[1]) == "cpu" ? Backend::cpu : Backend::cuda);
  MPI_Finalize();
}
