// refine on the CPU: all levels are summarised from the bottom up, in vectors, and then walked from the roots down.
#include <algorithm>

#include "plugins/refine/refine.hpp"
#include "slabflow/private/simd.hpp"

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

Levels lay_out(Allotment& workspace, Triple extents, int root_level) {
  Levels levels{};
  for (int level = 0; level <= root_level; ++level) {
    const Index cells = CellGrid(extents, level).size();
    auto* low = workspace.take<double>(cells);
    levels.at(level) = {low, level == 0 ? low : workspace.take<double>(cells),
                        level == 0 ? low : workspace.take<double>(cells), workspace.take<uint32_t>(cells)};
  }
  return levels;
}

void load_elements(const Leaves& leaves, const Level& level) {
  const Tile& input = leaves.input;
  const CellGrid grid(input.extents, 0);
  const int32_t length = input.extents.at[2];
  for (int32_t first = 0; first < grid.size(); first += length) {
    const Triple row = grid.cell_of(first);
    const auto* tags = leaves.tags.data == nullptr
                           ? nullptr
                           : static_cast<const uint8_t*>(leaves.tags.data) + leaves.tags.offset_of(row);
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

/// Gives the row after the cell's last leaf.
Index descend(const Leaves& leaves, const Levels& levels, int level, Triple cell, Index row) {
  const CellGrid grid(leaves.input.extents, level);
  if (!grid.holds(cell)) return row;
  const Cell summary = levels[level].get(grid.number_of(cell));
  if (leaves.rule.splits(level, summary)) {
    for (int child = 0; child < 1 << leaves.input.axes; ++child)
      row = descend(leaves, levels, level - 1, child_of(cell, child), row);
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
  Allotment workspace;
  lay_out(workspace, extents, rule_.root_level);
  workspace.take<Index>(CellGrid(extents, rule_.root_level).size() + 1);
  return workspace.bytes();
}

void Refine::run_cpu(const Call& call) const {
  const Leaves leaves = leaves_of(call);
  Allotment workspace(call->workspace);
  const Levels levels = lay_out(workspace, leaves.input.extents, rule_.root_level);
  load_elements(leaves, levels[0]);
  for (int level = 1; level <= rule_.root_level; ++level) summarise_level(levels, leaves.input.extents, level);

  const CellGrid roots(leaves.input.extents, rule_.root_level);
  auto* first_leaves = workspace.take<Index>(roots.size() + 1);
  first_leaves[0] = 0;
  for (int32_t root = 0; root < roots.size(); ++root)
    first_leaves[root + 1] = descend(leaves, levels, rule_.root_level, roots.cell_of(root), first_leaves[root]);
  if (!leaves.paints()) emit_runs(call, [=](Index root) { return first_leaves[root]; });
}

}  // namespace slabflow
