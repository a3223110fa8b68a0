#include "plugins/filter/median.hpp"

namespace slabflow {

WindowKernel MedianFilter::write_kernel() const {
  WindowShape shape{input_.ndim,  input_.dtype,   bytes_of(input_.dtype) < 4 ? SLABFLOW_INT32 : input_.dtype,
                    input_.dtype, Reading::whole, window_};
  shape.rows = tile_of(window_.volume() <= 9 ? 4 : 2, 1);
  shape.registers =
      window_.volume() * bytes_of(shape.sum) <= 36 ? 64 : (window_.volume() * bytes_of(shape.sum) <= 108 ? 128 : 255);
  Offset tile = shape.rows;
  tile.at(input_.ndim - 1) = shape.width;
  const Network network = median_network(window_, tile, input_.ndim);

  WindowKernel kernel(shape);
  std::vector<std::string> names;
  for (const Network::Node& node : network.nodes) {
    using Kind = Network::Node::Kind;
    names.push_back(node.kind == Kind::element
                        ? kernel.element(network.elements[node.a])
                        : kernel.let(joined(node.kind == Kind::least ? "pick<Join::least>(" : "pick<Join::greatest>(",
                                            names[node.a], ", ", names[node.b], ")")));
  }
  for (size_t first = 0; first < network.results.size(); first += shape.width) {
    std::vector<std::string> values;
    for (const Network::Result& result : std::span(network.results).subspan(first, shape.width))
      values.push_back(names[result.node]);
    kernel.store(values, network.results[first].offset);
  }
  return kernel;
}

void MedianFilter::run_cuda(const Call& call) const {
  if (ranks_) return ranks_->run_cuda(call);
  constexpr int no_parameters = 0;
  kernel_.get([&] { return write_kernel(); }).launch(call, call.input(), call.output(), &no_parameters);
}

}  // namespace slabflow
