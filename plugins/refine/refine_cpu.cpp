// refine on the CPU: all levels are summarised from the bottom up, in vectors, and then walked from the roots down.
#include <algorithm>
#include <bit>

#include "plugins/refine/refine.hpp"
#include "slabflow/private/simd.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

/// The summaries of a level, field by field. At level 0 the three reals are one array.
struct Level {
  double* low;
  double* high;
  double* sum;
  uint32_t* flags;

  Cell get(Index i) const { return {low[i], high[i], sum[i], 0, flags[i]}; }
  void set(Index i, const Cell& cell) const {
    low[i] = cell.low;
    high[i] = cell.high;
    sum[i] = cell.sum;
    flags[i] = cell.flags;
  }
  Level from(Index i) const { return {low + i, high + i, sum + i, flags + i}; }
};

using Levels = std::array<Level, highest_level + 1>;

Levels lay_out(WorkspaceLayout& workspace, Triple extents, int root_level) {
  Levels levels{};
  for (int level = 0; level <= root_level; ++level) {
    const Index cells = CellGrid(extents, level).size();
    auto* low = workspace.take<double>(cells);
    levels.at(level) = {low, level == 0 ? low : workspace.take<double>(cells),
                        level == 0 ? low : workspace.take<double>(cells), workspace.take<uint32_t>(cells)};
  }
  return levels;
}

/// `marks` may have no data.
void load_elements(const Tile& input, const Tile& marks, const Level& level) {
  const CellGrid grid(input.extents, 0);
  const int32_t length = input.extents.at[2];
  for (int32_t first = 0; first < grid.size(); first += length) {
    const Triple row = grid.cell_of(first);
    const auto* tags = marks.data == nullptr ? nullptr : static_cast<const uint8_t*>(marks.data) + marks.offset_of(row);
    with_type(input.dtype, [&](auto zero) {
      using T = Stored<decltype(zero)>;
      vectorized([=, from = static_cast<const T*>(input.data) + input.offset_of(row), to = level.from(first)] {
        std::copy_n(from, length, to.sum);
        for (int32_t i = 0; i < length; ++i) to.flags[i] = is_nan(from[i]) ? holds_nan : 0U;
        for (int32_t i = 0; tags != nullptr && i < length; ++i) to.flags[i] |= tags[i] * holds_tag;
      });
    });
  }
}

template <bool First>
void absorb_row(Level parents, Level children, Index length) {
  vectorized([=] {
#pragma omp simd
    for (Index i = 0; i < length / 2; ++i) {
      const auto fold = [=](double* to, const double* from, double none, auto join) {
        to[i] = join(join(First ? none : to[i], from[2 * i]), from[2 * i + 1]);
      };
      fold(parents.low, children.low, HUGE_VAL, [](double a, double b) { return b < a ? b : a; });
      fold(parents.high, children.high, -HUGE_VAL, [](double a, double b) { return b > a ? b : a; });
      fold(parents.sum, children.sum, -0.0, [](double a, double b) { return a + b; });
      parents.flags[i] = (First ? 0 : parents.flags[i]) | children.flags[2 * i] | children.flags[2 * i + 1];
    }
  });
  if (length % 2 == 0) return;
  Cell last = First ? Cell{} : parents.get(length / 2);
  last.absorb(children.get(length - 1));
  parents.set(length / 2, last);
}

void summarise_level(const Levels& levels, Triple extents, int level) {
  const CellGrid parents(extents, level);
  const CellGrid children(extents, level - 1);
  const int32_t length = children.counts.at[2];
  // Rows come in C order, and so do each parent's children.
  for (int32_t first = 0; first < children.size(); first += length) {
    const Triple row = children.cell_of(first);
    const Level to = levels.at(level).from(parents.number_of({{row.at[0] / 2, row.at[1] / 2, 0}}));
    (row.at[0] % 2 == 0 && row.at[1] % 2 == 0 ? absorb_row<true>
                                              : absorb_row<false>)(to, levels.at(level - 1).from(first), length);
  }
}

/// Where a cell of the level below splits, its neighbours must exist as cells too. So this tags their parents, which
/// makes those split.
void balance_level(const Levels& levels, Triple extents, const Rule& rule, int level) {
  const CellGrid parents(extents, level);
  const CellGrid children(extents, level - 1);
  for (int32_t number = 0; number < children.size(); ++number) {
    if (!rule.splits(level - 1, levels[level - 1].get(number))) continue;
    const Triple cell = children.cell_of(number);
    for (int axis = 0; axis < 3; ++axis) {
      Triple uncle{{cell.at[0] / 2, cell.at[1] / 2, cell.at[2] / 2}};
      uncle.at[axis] += cell.at[axis] % 2 == 0 ? -1 : 1;
      if (uncle.at[axis] >= 0 && parents.holds(uncle)) levels[level].flags[parents.number_of(uncle)] |= holds_tag;
    }
  }
}

/// The tile with up to `margin` more elements on each side, as far as the array goes.
Tile widened(Tile tile, Index margin) {
  for (int axis = 0; axis < 3 && tile.data != nullptr; ++axis) {
    const Index before = std::min(margin, tile.origin[axis]);
    const Index after = std::min(margin, tile.global_shape[axis] - tile.origin[axis] - tile.extents.at[axis]);
    tile.data = static_cast<char*>(tile.data) - before * tile.strides[axis] * bytes_of(tile.dtype);
    tile.origin[axis] -= before;
    tile.extents.at[axis] += static_cast<int32_t>(before + after);
  }
  return tile;
}

/// The summaries of the cells of `region`, which holds the block and begins at a root.
struct Pyramid {
  Tile region;
  Levels levels;

  /// `cell` counts from the corner of the block.
  Cell get(const Tile& block, int level, Triple cell) const {
    for (int axis = 0; axis < 3; ++axis)
      cell.at[axis] += static_cast<int32_t>((block.origin[axis] - region.origin[axis]) >> level);
    return levels[level].get(CellGrid(region.extents, level).number_of(cell));
  }
};

Pyramid summarise_all(WorkspaceLayout& workspace, const Tile& region, const Tile& tags, const Rule& rule,
                      bool balances) {
  const Levels levels = lay_out(workspace, region.extents, rule.root_level);
  load_elements(region, tags, levels[0]);
  for (int level = 1; level <= rule.root_level; ++level) {
    summarise_level(levels, region.extents, level);
    if (balances && level > 1) balance_level(levels, region.extents, rule, level);
  }
  return {region, levels};
}

/// Gives the field's mean on each of the leaves that have been written. `leaves` has its input and its column.
void write_field(const Leaves& leaves, Index rows, WorkspaceLayout workspace) {
  const Tile& field = leaves.input;
  const Pyramid pyramid = summarise_all(workspace, field, {}, leaves.rule, false);
  for (Index row = 0; row < rows; ++row) {
    const int level = std::countr_zero(static_cast<uint64_t>(leaves.sizes[row]));
    Triple cell{};
    for (int axis = 3 - field.axes; axis < 3; ++axis)
      cell.at[axis] =
          static_cast<int32_t>((leaves.origins[(row + 1) * field.axes + axis - 3] - field.origin[axis]) >> level);
    leaves.put_real(leaves.values, row, leaves.value_of(level, cell, pyramid.get(field, level, cell)));
  }
}

/// Gives the row after the cell's last leaf.
Index descend(const Leaves& leaves, const Pyramid& pyramid, int level, Triple cell, Index row) {
  if (!CellGrid(leaves.input.extents, level).holds(cell)) return row;
  const Cell summary = pyramid.get(leaves.input, level, cell);
  if (leaves.rule.splits(level, summary)) {
    for (int child = 0; child < 1 << leaves.input.axes; ++child)
      row = descend(leaves, pyramid, level - 1, child_of(cell, child), row);
    return row;
  }
  if (leaves.paints()) {
    leaves.paint(level, cell, summary);
  } else {
    leaves.state[error_word] = std::max(leaves.state[error_word], leaves.write(row, level, cell, summary));
    ++leaves.state[first_level_word + level];
  }
  return row + 1;
}

}  // namespace

Index Refine::cpu_workspace_bytes(Triple extents) const {
  WorkspaceLayout workspace;
  lay_out(workspace, extents, rule_.root_level);
  workspace.take<Index>(CellGrid(extents, rule_.root_level).size() + 1);
  return workspace.bytes();
}

void Refine::run_cpu(const Call& call) const {
  const Leaves leaves = leaves_of(call);
  WorkspaceLayout workspace(call->workspace);
  const Index margin = balances_ ? Index{1} << rule_.root_level : 0;
  const Pyramid pyramid =
      summarise_all(workspace, widened(leaves.input, margin), widened(leaves.tags, margin), rule_, balances_);

  const CellGrid roots(leaves.input.extents, rule_.root_level);
  auto* first_leaves = workspace.take<Index>(roots.size() + 1);
  first_leaves[0] = 0;
  for (int32_t root = 0; root < roots.size(); ++root)
    first_leaves[root + 1] = descend(leaves, pyramid, rule_.root_level, roots.cell_of(root), first_leaves[root]);
  if (leaves.paints()) return;
  emit_runs(call, [=](Index root) { return first_leaves[root]; });
  const Index rows = first_leaves[roots.size()];
  for (int i = 0; i < std::ssize(field_types_); ++i) {
    Leaves field = leaves;
    field.input = Tile::of(call.input((has_tags_ ? 2 : 1) + i));
    field.real = field_types_[i];
    field.values = unstable(call).columns[first_field + i];
    write_field(field, rows, WorkspaceLayout(call->workspace));
  }
}

}  // namespace slabflow
