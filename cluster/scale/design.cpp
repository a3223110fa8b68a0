#include "cluster/scale/design.hpp"

#include <set>

#include "cluster/probe/machine_file.hpp"
#include "core/base/text.hpp"
#include "core/plan/prediction.hpp"
#include "core/session/checked_job.hpp"

namespace slabflow::cluster {
namespace {

/// The value of a param whose `power` grows in proportion to the ranks.
std::string grown(const Job& job, const std::string& name, double power, int ranks) {
  const Tree* param = job.params.find(name);
  const std::optional<HostArray> number = param != nullptr ? parse_number(param->text) : std::nullopt;
  if (!number)
    refuse({job.file}, "--weak needs a param that is a number, and '{}' is {}", name,
           param != nullptr ? "'" + param->text + "'" : "no param");
  const double value = number->get<double>() * std::pow(ranks, 1 / power);
  return is_real(number->dtype()) ? fmt::to_string(value) : fmt::format("{:.0f}", value);
}

double power_in(const std::string& weak) {
  const size_t caret = weak.find('^');
  if (caret == std::string::npos) return 1;
  const std::optional<HostArray> power = parse_number(trimmed(weak.substr(caret + 1)));
  if (!power || power->exact() < 1 || power->exact() > max_axes)
    refuse({}, "--weak {}: the power must be from 1 to {}, as in n^3", weak, max_axes);
  return power->get<double>();
}

void describe_plan(Point& point, const CheckedJob& job, const Plan& plan, const MachineModel& machine) {
  const Graph& graph = job.graph();
  for (const Tree& param : job.job().params.items) point.params.emplace_back(param.key, param.spelt());
  for (const auto& [name, id] : graph.names) {
    if (job.job().inputs.find(name) != nullptr) point.shapes.emplace_back(name, graph[id].domain.shape);
  }
  for (const Pass& pass : plan.passes) {
    if (!pass.domain.is_open())
      point.elements = std::max(point.elements, static_cast<double>(pass.domain.shape.product()));
  }
  for (const auto& [name, shape] : point.shapes)
    point.elements = std::max(point.elements, static_cast<double>(shape.product()));
  const Prediction prediction = predict(graph, plan, machine);
  point.predicted_seconds = prediction.seconds;
  for (const Loop& loop : graph.loops)
    point.predicted_rounds += prediction.is_at_most ? static_cast<double>(loop.expected_rounds()) : 0;
}

}  // namespace

Study StudyDesign::checked(const Registry& registry, const Formats& formats) const {
  Study study{std::filesystem::path(job.file).filename(), std::string(trimmed(weak.substr(0, weak.find('^')))), {}};
  for (const int count : std::set(ranks.begin(), ranks.end())) {
    Point& point = study.points.emplace_back(
        Point{count, weak.empty() ? "" : grown(job, study.weak_param, power_in(weak), count)});
    Words own = settings;
    if (!weak.empty()) own.push_back(study.weak_param + "=" + point.size);
    Resources resources = resources_for(count);
    const MachineModel named = read_machine(machine, resources.on_gpu);
    const MachineModel& model = (named.gpus > 0) == resources.on_gpu ? named : MachineModel::typical(resources.on_gpu);
    const CheckedJob checked(parse_job(job.text, job.file, own), registry, formats);
    describe_plan(point, checked, checked.plan(resources), model);
    study.model = model.name;
  }
  return study;
}

}  // namespace slabflow::cluster
