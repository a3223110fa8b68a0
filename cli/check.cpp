// slabflow check
#include <nlohmann/json.hpp>

#include "cli/annotation_json.hpp"
#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cluster/probe/machine_file.hpp"
#include "cluster/slurm/allocation.hpp"
#include "core/base/text.hpp"
#include "core/plan/prediction.hpp"
#include "core/plan/summary.hpp"
#include "core/session/checked_job.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;

std::vector<Index> list_of(const Coords& coords) { return {coords.begin(), coords.end()}; }

Json json_of(const Traffic& bytes) {
  return {{"read", convert<Index>(bytes.read)},
          {"decode", convert<Index>(bytes.decoded)},
          {"exchange", convert<Index>(bytes.exchanged)},
          {"spill", convert<Index>(bytes.spilled)},
          {"write", convert<Index>(bytes.written)}};
}

std::string in_words(const Traffic& bytes) {
  std::string text = "reads about " + describe_bytes(bytes.read);
  for (const auto& [verb, count] :
       {std::pair("decodes", bytes.decoded), {"exchanges", bytes.exchanged}, {"spills", bytes.spilled}}) {
    if (count > 0) text += fmt::format(", {} {}", verb, describe_bytes(count));
  }
  return text + " and writes " + describe_bytes(bytes.written);
}

/// The files of each input that is a stack.
std::vector<std::pair<std::string, const Names*>> stacks_of(const Graph& graph) {
  std::vector<std::pair<std::string, const Names*>> stacks;
  for (const Node& node : graph.nodes) {
    if (node.source() != nullptr && !node.source()->info().frames.empty())
      stacks.emplace_back(node.label, &node.source()->info().frames);
  }
  return stacks;
}

void add_prediction(const Prediction& prediction, const MachineModel& machine, Json& all) {
  all["predicted_seconds"] = {{"total", prediction.seconds},
                              {"passes", Json::array()},
                              {"is_at_most", prediction.is_at_most},
                              {"model", machine.name},
                              {"assumed", machine.assumed}};
  for (size_t i = 0; const PassTime& time : prediction.passes) {
    all["predicted_seconds"]["passes"].push_back(time.seconds());
    all["passes"][i]["predicted_seconds"] = time.seconds();
    all["passes"][i++]["bound"] = time.bound;
  }
}

void print_json(const Graph& graph, const Plan& plan, const Names& warnings,
                const std::optional<MachineModel>& machine) {
  Json all{{"ranks", plan.resources.ranks},
           {"backend", backend_name(plan.resources.on_gpu)},
           {"arrays", Json::object()},
           {"passes", Json::array()}};
  for (const auto& [name, id] : graph.names) {
    const Domain& domain = graph[id].domain;
    all["arrays"][name] = {{"shape", list_of(domain.shape)},
                           {"dtype", name_of(graph[id].dtype)},
                           {"shape_is_bound", !domain.same_as(Domain::fixed(domain.bound))}};
    add_annotation(graph[id].annotation, all["arrays"][name]);
  }
  for (const auto& [name, files] : stacks_of(graph))
    all["arrays"][name]["files"] = {{"count", files->size()}, {"first", files->front()}, {"last", files->back()}};
  const std::vector<PassSummary> passes = summarise(graph, plan);
  for (size_t i = 0; i < passes.size(); ++i) {
    const Pass& pass = plan.passes[i];
    all["passes"].push_back({{"shape", list_of(pass.domain.shape)},
                             {"split", list_of(pass.split.grid())},
                             {"block", list_of(pass.block)},
                             {"tile", list_of(pass.tile)},
                             {"lanes", pass.lanes},
                             {"rounds", passes[i].rounds},
                             {"rounds_at_once", pass.rounds},
                             {"kernels", passes[i].kernels},
                             {"reads", passes[i].reads},
                             {"computes", passes[i].computes},
                             {"keeps", passes[i].keeps},
                             {"writes", passes[i].writes},
                             {"layers", pass.layers},
                             {"portion", list_of(pass.portion)},
                             {"bytes", json_of(passes[i].traffic)},
                             {"reasons", passes[i].reasons}});
  }
  all["bytes"] = json_of(total_traffic(passes));
  all["peak_bytes"] = {
      {"host", plan.peak_host_bytes}, {"device", plan.peak_device_bytes}, {"scratch", plan.peak_scratch_bytes}};
  if (machine) add_prediction(predict(graph, plan, *machine), *machine, all);
  all["warnings"] = warnings;
  fmt::print("{}\n", all.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_pass(size_t number, const Pass& pass, const PassSummary& summary, bool explains) {
  fmt::print("\npass {}: {}", number + 1, describe(pass.domain));
  if (pass.domain.axes() > 0)
    fmt::print(", split {}, in blocks of {}", describe(pass.split.grid()), describe(pass.block));
  if (pass.rounds > 1) fmt::print(", {} rounds at once", pass.rounds);
  fmt::print("{}\n", summary.rounds == 1 ? "" : fmt::format(", up to {} times", summary.rounds));
  const auto line = [](const char* verb, const Names& names) {
    if (!names.empty()) fmt::print("  {:<9}{}\n", verb, fmt::join(names, ", "));
  };
  line("reads", summary.reads);
  line("computes", summary.computes);
  line("keeps", summary.keeps);
  line("writes", summary.writes);
  if (!explains) return;
  if (pass.portion != pass.split.largest_part() && pass.domain.shape.product() > 0)
    fmt::print("  fetches  from other ranks for {} at a time\n", describe(pass.portion));
  if (pass.layers > 1)
    fmt::print("  takes    each block's input in {} layers of {}\n", pass.layers, pass.layer_thickness);
  fmt::print("  moves    {}\n", in_words(summary.traffic));
  for (const std::string& reason : summary.reasons) fmt::print("  ends     {}\n", reason);
}

void print_text(const Graph& graph, const Plan& plan, bool explains, const std::optional<MachineModel>& machine) {
  size_t width = 0;
  for (const NamedNode& named : graph.names) width = std::max(width, named.name.size());
  for (const auto& [name, id] : graph.names) {
    const std::string meaning = describe(graph[id].annotation);
    fmt::print("{:<{}}  {:<8} {}{}{}\n", name, width, name_of(graph[id].dtype), describe(graph[id].domain),
               meaning.empty() ? "" : "  ", meaning);
  }
  for (const auto& [name, files] : stacks_of(graph))
    fmt::print("\n{} stacks {}, from {} to {}\n", name, counted(std::ssize(*files), "file"), files->front(),
               files->back());
  const std::vector<PassSummary> passes = summarise(graph, plan);
  const Prediction prediction = machine ? predict(graph, plan, *machine) : Prediction{};
  for (size_t i = 0; i < passes.size(); ++i) {
    print_pass(i, plan.passes[i], passes[i], explains);
    if (machine && prediction.passes[i].seconds() > 0)
      fmt::print("  time     {}, bound by {}\n", cluster::describe_seconds(prediction.passes[i].seconds()),
                 prediction.passes[i].bound);
  }
  fmt::print("\n{}, on {}\n", in_words(total_traffic(passes)), counted(plan.resources.ranks, "rank"));
  fmt::print("peak memory of a rank: {}{} in host buffers{}\n",
             plan.resources.on_gpu ? describe_bytes(plan.peak_device_bytes) + " on the device, " : "",
             describe_bytes(plan.peak_host_bytes),
             plan.peak_scratch_bytes > 0 ? ", and " + describe_bytes(plan.peak_scratch_bytes) + " of scratch" : "");
  if (!machine) return;
  fmt::print("the model {} ({}) predicts {}{}\n", machine->name, machine->hardware,
             cluster::describe_seconds(prediction.seconds),
             prediction.is_at_most ? ", if no loop ends before its 'times'" : "");
  if (plan.resources.ranks > std::max(machine->gpus > 0 ? machine->gpus : machine->cores, 1) &&
      !machine->assumed.empty())
    fmt::print("it assumes these rates, which were not measured between nodes: {}\n",
               fmt::join(machine->assumed, ", "));
}

}  // namespace

int check(const JobArguments& job, int ranks, bool explains) {
  const MachineOptions wishes = job.machine_options();
  const FileFormats formats;
  const CheckedJob checked(parse_job(read_job_text(job.file), job.file, job.settings), Registry(built_in_plugins()),
                           formats);
  const cluster::Allocation valid(checked.job());
  const std::optional<MachineModel> machine =
      job.machine.empty() ? std::nullopt : std::optional(cluster::read_machine(job.machine, false));
  const Resources resources =
      machine ? cluster::resources_on(*machine, ranks, wishes) : estimate_resources(ranks, wishes);
  const Plan plan = checked.plan(resources);
  Names warnings = checked.existing_outputs();
  if (job.force) warnings.clear();
  std::ranges::copy(checked.unused_steps(plan), std::back_inserter(warnings));
  std::ranges::copy(fallback_notices(checked.graph(), plan), std::back_inserter(warnings));
  if (const auto advice = memory_advice(checked.graph(), plan, resources)) warnings.push_back(*advice);
  for (const std::string& warning : warnings) say("warning: {}\n", warning);
  say(checked.graph().remarks);
  for (const Remark& remark : checked.graph().remarks) {
    if (remark.kind == Remark::Kind::warning) warnings.push_back(remark.message());
  }
  if (job.json) {
    print_json(checked.graph(), plan, warnings, machine);
  } else {
    print_text(checked.graph(), plan, explains, machine);
  }
  return done;
}

}  // namespace slabflow::cli
