#include "plugins/filter/window_kernel.hpp"

#include <bit>

namespace slabflow {
namespace {

constexpr Index register_file = 64 << 10;

/// How the threads of a kernel stand and move. The numbers are those that were fastest on an H100.
struct Gait {
  Index threads = 128;
  /// Threads whose windows share rows stand in one thread block, and so share its cache.
  bool shares_rows = false;
  int run_up = 0;  ///< rows that a sliding thread reads before its first result
  Index longest_slide = 4;
  int prefetched_rows = 0;
  int unrolled_rows = 2;
  /// Whether rows come through shared memory, which pays where each is read many times.
  bool may_stage = false;

  explicit Gait(const WindowShape& shape) {
    const int last = shape.axes - 1;
    if (shape.registers <= 64) threads = 256;
    shares_rows = last > 0 && shape.slide_axis != last - 1 && shape.reach.size(last - 1) > 1;
    if (shape.slide_axis < 0) return;
    run_up = shape.reach.size(shape.slide_axis) - 1;
    // Short slides keep the reads of all threads close together. Long ones make up for a long run-up.
    const bool down_rows = shape.slide_axis == last - 1;
    longest_slide = std::max<Index>(down_rows ? 4 : 32, Index{run_up} * (run_up <= 4 ? 2 : (run_up <= 8 ? 4 : 8)));
    prefetched_rows = down_rows ? (run_up > 8 ? 16 : 8) / shape.width : 0;
    unrolled_rows = shape.width < group_size || (!down_rows && !shares_rows) ? 4 : 2;
    may_stage = down_rows && shape.reach.size(last) >= 9 && shape.reach.size(last) <= 33 && shape.width == group_size &&
                bytes_of(shape.input) == 4;
  }
};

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
    append(step_, "const auto ", load, " = load_columns<vector_in, ", shape_.width, ", staged>(", row, " + ",
           first_column, ");\n");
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

std::string WindowKernel::slide(bool staged) const {
  const Gait gait(shape_);
  const int axis = shape_.slide_axis;
  const auto stride = [&](const char* operand) { return joined("grid.", operand, ".strides[", axis, "]"); };
  std::string before = joined("const int rows = min(grid.tile[", axis, "], site.left(grid, ", axis, "));\n",
                              "in -= ", shape_.reach.before.at(axis), " * ", stride("input"), ";\n",
                              "out -= ", gait.run_up, " * ", stride("output"), ";\n");
  std::string each = joined(step_, "out += ", stride("output"), ";\n");
  if (reads_earlier_) {
    append(before, "before -= ", gait.run_up, " * ", stride("before"), ";\n");
    append(each, "before += ", stride("before"), ";\n");
  }
  if (staged) {
    const int reach = std::max(shape_.reach.before.at(shape_.axes - 1), shape_.reach.after.at(shape_.axes - 1));
    append(before, "RowRing<In, ", ceil_div(reach, group_size), ", ", gait.threads, "> ring(in, ", stride("input"),
           ", rows + ", gait.run_up, ", site.left(grid, site.last) + ", reach, ");\n");
    each.insert(0, "in = ring.take();\n");
  } else {
    for (int ahead = 1; ahead < gait.prefetched_rows; ++ahead)
      append(before, "prefetch(in + ", ahead, " * ", stride("input"), ");\n");
    if (const int ahead = gait.prefetched_rows; ahead > 0)
      each.insert(0, joined("if (row + ", ahead, " < rows) prefetch(in + ", ahead, " * ", stride("input"), ");\n"));
    append(each, "in += ", stride("input"), ";\n");
  }
  return joined(before, "#pragma unroll ", gait.unrolled_rows, "\nfor (int row = ", -gait.run_up,
                "; row < rows; ++row) {\n", each, "}");
}

std::string WindowKernel::source(const Variant& variant) const {
  std::string body =
      joined("using In = ", shape_.input, ";\nusing Sum = ", shape_.sum, ";\nusing Out = ", shape_.output, ";\n",
             "constexpr bool vector_in = ", variant.vector_in, ", vector_out = ", variant.vector_out,
             ", staged = ", variant.staged, ";\n", "const Site<", shape_.axes, ", ", shape_.width, "> site(grid);\n",
             variant.staged ? "if (!__any_sync(~0U, site.active)) return;\n" : "if (!site.active) return;\n",
             "const In* in = site.in<In>(grid.input);\nOut* out = site.in<Out>(grid.output);\n");
  if (reads_earlier_)
    append(body, "constexpr bool vector_earlier = ", variant.vector_earlier,
           ";\nconst Sum* before = site.in<Sum>(grid.before);\n");
  append(body, setup_, shape_.slide_axis < 0 ? step_ : slide(variant.staged));
  const Index threads = Gait(shape_).threads;
  const Index resident = std::clamp<Index>(register_file / threads / shape_.registers, 1, 1024 / threads);
  return kernel_source(
      "plugins/filter/window.cuh", joined(threads, ", ", resident), "window",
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
      const Gait gait(shape_);
      const Index fills_device =
          element_count(output.shape, output.ndim) / shape_.width / (Index{1024} * call->multiprocessors);
      const Index wanted = std::clamp<Index>(fills_device, std::max(gait.run_up, 4), gait.longest_slide);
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
  const Gait gait(shape_);
  const uint32_t tiles_per_row = grid.tiles[shape_.axes - 1];
  const Index across = std::min<Index>(std::bit_ceil(tiles_per_row), gait.shares_rows ? 32 : gait.threads);
  const Index down = gait.threads / across;
  grid.blocks_per_row = static_cast<uint32_t>(ceil_div(tiles_per_row, across));
  const auto is_vector = [&](const Block& block) { return misalignment(block, shape_.width) == grid.lead; };
  const Variant variant{is_vector(input), is_vector(output), earlier != nullptr && is_vector(*earlier),
                        gait.may_stage && !reads_earlier_ && across >= 32 && is_vector(input)};
  const CudaKernel kernel{filter_headers,
                          source(variant),
                          "window",
                          {grid.blocks_per_row * ceil_div(grid.rows, down), 1, 1},
                          {across, down, 1}};
  call.launch(kernel, &grid, parameters);
}

}  // namespace slabflow
