// Loads a whole job, section by section.
#include "core/base/text.hpp"
#include "core/load/loader.hpp"

namespace slabflow {

Graph load_graph(const Job& job, const GraphContext& context) {
  GraphBuilder graph(context.registry, context.formats);
  if (job.variants.empty()) {
    JobLoader(job, context, graph).load();
  } else {
    load_sweep(job, context, graph);
  }
  return graph.finish();
}

std::vector<Output::Request> JobLoader::load() {
  declare(top_, job_.params, Binding::Kind::param);
  declare(top_, job_.inputs, Binding::Kind::input);
  declare(top_, job_.steps, Binding::Kind::step);
  for (const Tree* section : {&job_.inputs, &job_.steps}) {
    for (const Tree& entry : section->items) {
      for (const NamedNode& result : results_of(entry.key, entry.key_where)) {
        const NamedNode named{job_.point.prefix() + entry.key + (result.name.empty() ? "" : "." + result.name),
                              result.node};
        graph_.name(named);
        if (section != &job_.steps || graph_[named.node].domain.axes() > 0 || !job_.reports_scalars) continue;
        graph_.report(scalars_.emplace_back(named));
      }
    }
  }
  std::vector<Output::Request> requests;
  for (const Tree& entry : job_.outputs.items) graph_.add_output(requests.emplace_back(read_output(entry)));
  for (const std::string& name : job_.delivered) {
    const Location where{fmt::format("the bound output '{}'", name)};
    at_location(where, [&] { graph_.deliver({name, node_named(name, where)}); });
  }
  for (const std::string& name : job_.kept) at_location({"keep"}, [&] { keep(name); });
  return requests;
}

}  // namespace slabflow
