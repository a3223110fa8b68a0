#include "plugins/filter/window_kernel.hpp"

#include <bit>

namespace slabflow {
namespace {

int knob(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : usual;
}
#define threads_per_block \
  Index { knob("K_THREADS", 128) }
#define prefetched_rows knob("K_PREFETCH", (shape_.reach.size(shape_.slide_axis) > 9 ? 16 : 8) / shape_.width)
#define least_slide \
  Index { knob("K_SLIDE", 4) }
/// A thread slides this many times as far as it must run up, if the block is large enough.
#define slide_per_run_up \
  Index { knob("K_RUNUP", run_up <= 4 ? 2 : (run_up <= 8 ? 4 : 8)) }

/// How far a block's first column lies past a multiple of `width` in memory, or -1 if its rows differ in that.
int misalignment(const Block& block, int width) {
  for (int axis = 0; axis + 1 < block.ndim; ++axis) {
    if (block.strides[axis] % width != 0) return -1;
  }
  return static_cast<int>(reinterpret_cast<uintptr_t>(block.data) / bytes_of(block.dtype) % width);
}

}  // namespace

Offset WindowKernel::column(int number) const {
  Offset offset{};
  offset.at(shape_.axes - 1) = number;
  return offset;
}

std::string WindowKernel::row_pointer(const Offset& row) {
  std::string& name = rows_[row];
  if (!name.empty()) return name;
  name = joined("row", names_++);
  append(step_, "const In* ", name, " = in");
  for (int axis = 0; axis + 1 < shape_.axes; ++axis) {
    const int after = shape_.reach.after.at(axis);
    if (row.at(axis) == 0) continue;
    // The last tile of an axis may have rows that do not exist.
    const std::string step = row.at(axis) > after
                                 ? joined("min(", row.at(axis), ", site.left(grid, ", axis, ") + ", after - 1, ")")
                                 : joined(row.at(axis));
    append(step_, " + ", step, " * grid.input.strides[", axis, "]");
  }
  step_ += ";\n";
  return name;
}

std::string WindowKernel::element(const Offset& offset) {
  std::string& name = elements_[offset];
  if (!name.empty()) return name;
  const int last = shape_.axes - 1;
  const auto first_column = static_cast<int>(round_down(offset.at(last), shape_.width));
  Offset place = offset;
  place.at(last) = 0;
  const std::string row = row_pointer(place);
  place.at(last) = first_column;
  std::string& load = loads_[place];
  if (load.empty()) {
    load = joined("load", names_++);
    append(step_, "const auto ", load, " = load_columns<vector_in, ", shape_.width, ">(", row, " + ", first_column,
           ");\n");
  }
  return name = let(joined("read_as<", spelled("Reading", shape_.reading), ", Sum>(", load, ".at[",
                           offset.at(last) - first_column, "])"));
}

std::string WindowKernel::let(const std::string& expression) {
  append(step_, "const Sum v", names_, " = ", expression, ";\n");
  return joined("v", names_++);
}

std::string WindowKernel::carried() {
  append(setup_, "Sum v", names_, " = 0;\n");
  return joined("v", names_++);
}

std::string WindowKernel::earlier(int column) {
  reads_earlier_ = true;
  return joined("earlier.at[", column, "]");
}

void WindowKernel::store(const std::vector<std::string>& values, const Offset& row) {
  std::string condition = shape_.slide_axis >= 0 ? "row >= 0" : "true";
  std::string target = "out";
  for (int axis = 0; axis + 1 < shape_.axes; ++axis) {
    if (row.at(axis) == 0) continue;
    append(condition, " && site.left(grid, ", axis, ") > ", row.at(axis));
    append(target, " + ", row.at(axis), " * grid.output.strides[", axis, "]");
  }
  append(step_, "if (", condition, ") {\n");
  if (reads_earlier_) append(step_, "const auto earlier = load_columns<vector_earlier, ", shape_.width, ">(before);\n");
  append(step_, "site.store<vector_out>(", target, ", {{");
  for (const std::string& value : values) append(step_, "static_cast<Out>(", value, "), ");
  step_ += "}});\n}\n";
}

std::string WindowKernel::source(bool vector_in, bool vector_out, bool vector_earlier) const {
  std::string body =
      joined("using In = ", shape_.input, ";\nusing Sum = ", shape_.sum, ";\nusing Out = ", shape_.output, ";\n",
             "constexpr bool vector_in = ", vector_in, ", vector_out = ", vector_out, ";\n", "const Site<", shape_.axes,
             ", ", shape_.width, "> site(grid);\nif (!site.active) return;\n",
             "const In* in = site.in<In>(grid.input);\nOut* out = site.in<Out>(grid.output);\n");
  if (reads_earlier_)
    append(body, "constexpr bool vector_earlier = ", vector_earlier,
           ";\nconst Sum* before = site.in<Sum>(grid.before);\n");
  if (const int axis = shape_.slide_axis; axis < 0) {
    append(body, setup_, step_);
  } else {
    const int run_up = shape_.reach.size(axis) - 1;
    append(body, setup_, "const int rows = min(grid.tile[", axis, "], site.left(grid, ", axis, "));\n",
           "in -= ", shape_.reach.before.at(axis), " * grid.input.strides[", axis, "];\n", "out -= ", run_up,
           " * grid.output.strides[", axis, "];\n");
    if (reads_earlier_) append(body, "before -= ", run_up, " * grid.before.strides[", axis, "];\n");
    append(body, "#pragma unroll\nfor (int ahead = 1; ahead < ", prefetched_rows, "; ++ahead) if (ahead < rows + ",
           run_up, ") prefetch(in + ahead * grid.input.strides[", axis, "]);\n");
    append(body, "#pragma unroll ", knob("K_UNROLL", shape_.width < group_size ? 4 : 2), "\nfor (int row = ", -run_up,
           "; row < rows; ++row) {\n");
    if (prefetched_rows > 0)
      append(body, "if (row + ", prefetched_rows, " < rows) prefetch(in + ", prefetched_rows, " * grid.input.strides[",
             axis, "]);\n");
    append(body, step_, "in += grid.input.strides[", axis, "];\nout += grid.output.strides[", axis, "];\n");
    if (reads_earlier_) append(body, "before += grid.before.strides[", axis, "];\n");
    body += "}";
  }
  constexpr Index register_file = 64 << 10;
  const Index resident = std::clamp<Index>(register_file / threads_per_block / knob("K_REGISTERS", shape_.registers), 1,
                                           1024 / threads_per_block);
  return kernel_source(
      "plugins/filter/window.cuh", joined(threads_per_block, ", ", resident), "window",
      joined("const __grid_constant__ WindowGrid grid, const __grid_constant__ ", shape_.parameters, " parameters"),
      body);
}

WindowGrid WindowKernel::grid_for(const Call& call, const Block& input, const Block& output) const {
  const int last = shape_.axes - 1;
  WindowGrid grid{operand_of(input), operand_of(output), {}, {}, {}, {}, 1, 0, 0};
  grid.lead = std::max(0, misalignment(misalignment(output, shape_.width) < 0 ? input : output, shape_.width));
  for (int axis = 0; axis <= last; ++axis) {
    grid.extents[axis] = static_cast<int32_t>(output.shape[axis]);
    grid.tile[axis] = axis == last ? shape_.width : shape_.rows.at(axis);
    if (axis == shape_.slide_axis) {
      const Index run_up = shape_.reach.size(axis) - 1;
      const Index fills_device =
          element_count(output.shape, output.ndim) / shape_.width / (Index{1024} * call->multiprocessors);
      const Index wanted = std::max(least_slide, std::clamp(fills_device, run_up, slide_per_run_up * run_up));
      grid.tile[axis] = static_cast<int32_t>(ceil_div(output.shape[axis], ceil_div(output.shape[axis], wanted)));
    }
    grid.tiles[axis] =
        static_cast<uint32_t>(ceil_div(output.shape[axis] + (axis == last ? grid.lead : 0), grid.tile[axis]));
    if (axis < last) grid.rows *= grid.tiles[axis];
  }
  return grid;
}

void WindowKernel::launch(const Call& call, const Block& input, const Block& output, const void* parameters,
                          const Block* earlier) const {
  WindowGrid grid = grid_for(call, input, output);
  if (earlier != nullptr) grid.before = operand_of(*earlier);
  // Threads whose windows share rows stand in one thread block, and so share its cache.
  const int last = shape_.axes - 1;
  const bool shares_rows = last > 0 && shape_.slide_axis != last - 1 && shape_.reach.size(last - 1) > 1;
  const Index across = std::min<Index>(static_cast<Index>(std::bit_ceil(grid.tiles[last])),
                                       shares_rows ? knob("K_ACROSS", 32) : threads_per_block);
  const Index down = threads_per_block / across;
  grid.blocks_per_row = static_cast<uint32_t>(ceil_div(grid.tiles[last], across));
  const auto is_vector = [&](const Block& block) { return misalignment(block, shape_.width) == grid.lead; };
  const CudaKernel kernel{filter_headers,
                          source(is_vector(input), is_vector(output), earlier != nullptr && is_vector(*earlier)),
                          "window",
                          {grid.blocks_per_row * ceil_div(grid.rows, down), 1, 1},
                          {across, down, 1}};
  call.launch(kernel, &grid, parameters);
}

}  // namespace slabflow
