#include <algorithm>

#include "plugins/shape/operations.hpp"
#include "slabflow/private/points.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

Array reshaped(const Array& input, std::span<const double> lengths) {
  if (lengths.size() > max_axes) throw OptionError("shape", joined("'shape' has more than ", max_axes, " axes"));
  if (std::ranges::count(lengths, -1) > 1) throw OptionError("shape", "'shape' may have -1 only once");
  const Index count = element_count(input.shape, input.ndim);
  long double stated = 1;
  for (const double length : lengths) stated *= std::abs(length);
  const bool is_free = std::ranges::count(lengths, -1) > 0 && stated > 0 && stated <= 0x1p56;
  const Index rest = is_free ? count / static_cast<Index>(stated) : 1;
  if (stated * rest != count || (!is_free && std::ranges::count(lengths, -1) > 0))
    throw OptionError("shape", joined("'shape' does not fit the input's ", count,
                                      " elements; its lengths must multiply to that number"));
  Array result = input;
  result.ndim = static_cast<int32_t>(lengths.size());
  for (int axis = 0; axis < result.ndim; ++axis)
    result.shape[axis] = result.bound[axis] = lengths[axis] < 0 ? rest : static_cast<Index>(lengths[axis]);
  return result;
}

}  // namespace

Schema Reshape::schema() {
  return {.name = "reshape",
          .help =
              "Gives an array another shape, and keeps its elements in C order as NumPy does. Of the axes that it "
              "splits or merges, all but the first must fit in memory whole.",
          .result_help = "The input's type.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "shape",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_LIST,
                       .minimum = -1,
                       .help = "The new length of each axis. One may be -1, and is then worked out from the others."}},
          .complex_use = SLABFLOW_TAKES_COMPLEX,
          .example = "{op: reshape, input: volume, shape: [depth, -1]}"};
}

Reshape::Reshape(const Request& request, Signature& signature) : input_(request.input()) {
  signature.keep_units();
  for (int axis = 0; axis < input_.ndim; ++axis) require_known_length(input_, axis);
  result_ = reshaped(input_, request.numbers("shape"));
  if (element_count(input_.shape, input_.ndim) > 0) find_groups();
  InputAccess access(0, input_);
  for (const Group& group : groups_) {
    if (result_step(group) != 1) signature.new_axis(group.result_begin);
    access.follow(group.input_begin, group.result_begin, result_step(group), 0, result_step(group));
    access.axes[group.input_begin].divisor = input_step(group);
  }
  signature.access(access);
  signature.result(result_);
}

void Reshape::find_groups() {
  for (int from = 0, to = 0;;) {
    while (from < input_.ndim && input_.shape[from] == 1) ++from;
    while (to < result_.ndim && result_.shape[to] == 1) ++to;
    if (from == input_.ndim) return;
    Group group{from, from, to, to};
    for (Index read = input_.shape[from++], given = result_.shape[to++]; read != given;) {
      if (read < given) read *= input_.shape[from++];
      if (read > given) given *= result_.shape[to++];
    }
    group.input_end = from;
    group.result_end = to;
    groups_.push_back(group);
  }
}

Index Reshape::input_step(const Group& group) const {
  return element_count(input_.shape + group.input_begin + 1, group.input_end - group.input_begin - 1);
}

Index Reshape::result_step(const Group& group) const {
  return element_count(result_.shape + group.result_begin + 1, group.result_end - group.result_begin - 1);
}

Index Reshape::workspace_bytes(const Index* shape, bool /*on_gpu*/) const {
  const auto only_splits = [&](const Group& group) { return input_step(group) == 1; };
  if (std::ranges::all_of(groups_, only_splits)) return 0;
  Index elements = 1;
  for (const Group& group : groups_) {
    const Index step = input_step(group);
    const Index rows = ceil_div(shape[group.result_begin] * result_step(group) - 1, step) + 1;
    elements *= std::min(rows, input_.shape[group.input_begin]) * step;
  }
  return elements * bytes_of(input_.dtype);
}

void Reshape::run_cpu(const Call& call) const {
  // Axes merge only where the elements of a group are evenly spaced, which padded rows prevent.
  Block input = call.input();
  const auto is_even = [&](const Group& group) {
    for (int axis = group.input_begin; axis + 1 < group.input_end; ++axis) {
      if (input.strides[axis] != input.strides[axis + 1] * input.shape[axis + 1]) return false;
    }
    return true;
  };
  if (!std::ranges::all_of(groups_, is_even)) {
    input.data = call->workspace;
    set_dense_strides(input.strides, input.shape, input.ndim);
    call.copy(call.input(), input);
  }
  Block from = call.output();
  std::ranges::fill(from.strides, 0);
  Index offset = 0;
  for (const Group& group : groups_) {
    Index stride = input.strides[group.input_end - 1];
    offset -= input.origin[group.input_begin] * input_step(group) * stride;
    for (int axis = group.result_end - 1; axis >= group.result_begin; --axis) {
      from.strides[axis] = stride;
      offset += from.origin[axis] * stride;
      stride *= result_.shape[axis];
    }
  }
  from.data = static_cast<char*>(input.data) + offset * bytes_of(input.dtype);
  call.copy(from, call.output());
}

}  // namespace slabflow
