#include "plugins/filter/median.hpp"
#include "plugins/filter/median_gathered.cuh"
#include "slabflow/private/bits.hpp"

namespace slabflow {

Stencil MedianFilter::write_stencil() const {
  std::vector<int> axes;
  for (int axis = 0; axis < input_.ndim; ++axis) {
    if (window_.size(axis) == 3) axes.push_back(axis);
  }
  if (axes.empty() || axes.size() > 2 || window_.volume() != (axes.size() == 1 ? 3 : 9)) return {};
  const DType key = register_type_of(input_.dtype);
  const std::pair begun = begin_stencil(input_.dtype, key);
  Stencil stencil = begun.first;
  const auto of_three = [&](const char* function, int term, int axis) {
    return stencil.add(key, joined(function, "($0, $1, $2)"),
                       {Stencil::along(term, axis, -1), {term}, Stencil::along(term, axis, 1)});
  };
  const int middle = of_three("middle_of", begun.second, axes[0]);
  if (axes.size() == 1) return stencil;
  // With each line sorted, the median is the middle of three candidates. Neighbouring windows share the sorted lines.
  const int low = of_three("greatest_of", of_three("least_of", begun.second, axes[0]), axes[1]);
  const int high = of_three("least_of", of_three("greatest_of", begun.second, axes[0]), axes[1]);
  stencil.add(key, "middle_of($0, $1, $2)", {{low}, {of_three("middle_of", middle, axes[1])}, {high}});
  return stencil;
}

WindowKernel MedianFilter::write_kernel(int capability) const {
  WindowShape shape{input_.ndim, input_.dtype, register_type_of(input_.dtype), input_.dtype, Reading::whole, window_};
  shape.rows = tile_of(window_.volume() <= 9 ? 4 : 2, 1);
  shape.registers =
      window_.volume() * bytes_of(shape.sum) <= 36 ? 64 : (window_.volume() * bytes_of(shape.sum) <= 108 ? 128 : 255);
  Offset tile = shape.rows;
  tile.at(input_.ndim - 1) = shape.width;
  const Network network = median_network(window_, tile, input_.ndim);

  // Hopper compares two 16-bit elements in one instruction, so the same network also serves a second tile, below the
  // first.
  const bool in_pairs = capability >= 90 && bytes_of(input_.dtype) <= 2 && input_.ndim > 1 && window_.volume() > 9;
  const auto below = [&](Offset offset) {
    offset.at(input_.ndim - 2) += tile.at(input_.ndim - 2);
    return offset;
  };
  if (in_pairs) shape.rows = below(shape.rows);

  WindowKernel kernel(shape);
  std::vector<std::string> names;
  for (const Network::Node& node : network.nodes) {
    if (node.kind == Network::Node::Kind::element) {
      const Offset& at = network.elements[node.a];
      names.push_back(in_pairs
                          ? kernel.let(joined("pair_of(", kernel.element(at), ", ", kernel.element(below(at)), ")"))
                          : kernel.element(at));
    } else {
      const char* join = node.kind == Network::Node::Kind::least ? "Join::least" : "Join::greatest";
      names.push_back(kernel.let(joined(in_pairs ? "pick_pairs<" : "pick<", join, in_pairs ? ", In>(" : ">(",
                                        names[node.a], ", ", names[node.b], ")")));
    }
  }
  for (size_t first = 0; first < network.results.size(); first += shape.width) {
    const auto values = [&](const char* part) {
      std::vector<std::string> row;
      for (const Network::Result& result : std::span(network.results).subspan(first, shape.width))
        row.push_back(names[result.node] + part);
      return row;
    };
    kernel.store(values(in_pairs ? " & 0xffff" : ""), network.results[first].offset);
    if (in_pairs) kernel.store(values(" >> 16"), below(network.results[first].offset));
  }
  return kernel;
}

void MedianFilter::run_box_on_gpu(const Call& call) const {
  if (ranks_) return ranks_->run_cuda(call);
  constexpr int no_parameters = 0;
  kernel_.get([&] { return write_kernel(call->capability); }).launch(call, call.input(), call.output(), &no_parameters);
}

void MedianFilter::run_cuda(const Call& call) const {
  if (!footprint_.members) run_box_on_gpu(call);
  if (gathered_.empty()) return;
  const Block& output = call.output();
  std::vector<Index> offsets;
  for (const Offset& offset : gathered_) offsets.push_back(offset_in(call.input(), offset));
  call.upload(call->workspace, offsets.data(), std::ssize(offsets) * Index{sizeof(Index)});
  GatheredMedians medians{operand_of(output),
                          operand_of(call.input()),
                          {},
                          output.ndim,
                          static_cast<uint32_t>(element_count(output.shape, output.ndim)),
                          static_cast<Index*>(call->workspace),
                          static_cast<int>(offsets.size()),
                          skips_nan_,
                          !footprint_.members};
  std::copy_n(output.shape, output.ndim, medians.extents);
  Launcher(call, filter_headers, "plugins/filter/median_gathered.cuh")
      .run(joined("select_medians<", stored_type_of(output.dtype), ">"), medians.count, medians);
}

}  // namespace slabflow
