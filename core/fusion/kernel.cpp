#include "core/fusion/kernel.hpp"

#include <cmath>

#include "core/fusion/strip.cuh"

namespace slabflow::fusion {

extern const slabflow_source fusion_headers[];

namespace {

Use use_of(const View& view) {
  if (view.data == nullptr) return Use::none;
  const int last = view.box.axes() - 1;
  if (view.strides.empty() || view.strides[last] != 1) return Use::elements;
  const auto element = static_cast<Index>(reinterpret_cast<uintptr_t>(view.data) / bytes_of(view.dtype));
  const bool rows_align =
      std::all_of(view.strides.begin(), view.strides.end() - 1, [](Index stride) { return stride % group_size == 0; });
  return rows_align && (element - view.box.lo[last]) % group_size == 0 ? Use::vectors : Use::elements;
}

PlacedOperand placed(const View& view) {
  PlacedOperand operand{reinterpret_cast<char*>(view.data), {}, {}, {}};
  std::ranges::copy(view.strides, operand.strides);
  std::ranges::copy(view.box.lo, operand.lo);
  std::ranges::copy(view.box.hi, operand.hi);
  return operand;
}

/// Long slides repeat less of the run-up, and short ones leave fewer multiprocessors idle at the end.
Index slide_length(const Layout& layout, Index strips, Index extent, int multiprocessors, bool reduces) {
  // On Hopper, these numbers were within a few percent of the best for large arrays.
  constexpr int busy_warps = 8;
  const Index longest = std::max(reduces ? 32 : 6, 12 * layout.run_up);
  const double best =
      std::sqrt(static_cast<double>(strips * extent * (layout.run_up + 1)) / (busy_warps * multiprocessors));
  const Index even = ceil_div(extent, ceil_div(extent, std::clamp<Index>(convert<Index>(best), 1, longest)));
  return round_up(even + layout.run_up, layout.unrolled_steps) - layout.run_up;
}

StripGrid grid_for(const Program& program, const Layout& layout, const Box& box, int multiprocessors) {
  const int last = box.axes() - 1;
  StripGrid grid{};
  grid.slide_end = static_cast<int32_t>(box.hi[layout.slide_axis]);
  grid.warps = 1;
  const auto cut = [&](int axis, Index alignment, Index tile) {
    grid.origin[axis] = static_cast<int32_t>(round_down(box.lo[axis], alignment));
    grid.tile[axis] = static_cast<int32_t>(tile);
    grid.tiles[axis] = static_cast<uint32_t>(ceil_div(box.hi[axis] - grid.origin[axis], tile));
    grid.lengths[axis] = static_cast<int32_t>(program.shape[axis]);
    grid.warps *= grid.tiles[axis];
  };
  cut(last, group_size, strip_columns - 2 * layout.column_halo);
  for (int axis = 0; axis < last; ++axis) {
    const int rows = axis == layout.row_axis ? layout.rows : 1;
    if (axis != layout.slide_axis) cut(axis, rows, rows);
  }
  const bool reduces =
      std::ranges::any_of(program.outputs, [](const Output& each) { return !each.accumulator.empty(); });
  cut(layout.slide_axis, 1, slide_length(layout, grid.warps, box.extent(layout.slide_axis), multiprocessors, reduces));
  return grid;
}

}  // namespace

std::vector<slabflow_source> header_table(std::span<const CudaHeader> headers) {
  std::vector<slabflow_source> table;
  const auto add = [&](const slabflow_source* header) {
    for (; header->name != nullptr; ++header) {
      const auto is_same_file = [&](const slabflow_source& other) {
        return std::string_view(other.name) == header->name;
      };
      if (std::ranges::none_of(table, is_same_file)) table.push_back(*header);
    }
  };
  add(fusion_headers);
  for (const CudaHeader& header : headers) add(header.table);
  table.push_back({});
  return table;
}

Kernel::Kernel(const Program& program)
    : program_(program), layout_(lay_out(program).value()), headers_(header_table(program.headers)) {}

const std::string& Kernel::source_for(const std::vector<Use>& uses, bool reads_table) const {
  const std::lock_guard lock(mutex_);
  std::string& source = sources_[{uses, reads_table}];
  if (source.empty()) source = cuda_source(program_, layout_, uses, reads_table);
  return source;
}

void Kernel::run(std::span<const View> operands, std::vector<Index> uniforms, const Index* scalars, int multiprocessors,
                 const std::function<void(const slabflow_launch&)>& launch) const {
  std::optional<Box> box;
  for (const View& output : operands.subspan(program_.inputs.size())) {
    if (output.data != nullptr) box = hull(box.value_or(output.box), output.box);
  }
  if (!box) return;
  std::vector<Use> uses;
  std::vector<PlacedOperand> places;
  for (const View& operand : operands) {
    uses.push_back(use_of(operand));
    places.push_back(placed(operand));
  }
  StripGrid grid = grid_for(program_, layout_, *box, multiprocessors);
  uniforms.push_back(bits_as<Index>(scalars));
  std::array<void*, 3> arguments{&grid, places.data(), uniforms.data()};
  const auto blocks = static_cast<uint32_t>(ceil_div(grid.warps, block_threads / 32));
  launch({sizeof(slabflow_launch),
          headers_.data(),
          source_for(uses, scalars != nullptr).c_str(),
          "fused",
          {blocks, 1, 1},
          {block_threads, 1, 1},
          0,
          arguments.data()});
}

}  // namespace slabflow::fusion
