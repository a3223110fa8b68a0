// The summary of a labelling is the mask of the whole array, and what runs.cuh finds in it.
#include "plugins/objects/label/labelling.hpp"
#include "plugins/objects/label/runs.cuh"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/workspace.hpp"

namespace slabflow {
namespace {

constexpr const char* runs_header = "plugins/objects/label/runs.cuh";

struct RunMemory {
  WorkspaceLayout memory;
  BitMask mask;
  Index mask_bytes = memory.bytes();
  Runs runs{};

  RunMemory(void* data, const Point& shape, const Connectivity& connectivity)
      : memory(data), mask(shape.data(), connectivity.ndim, memory) {
    const Index most_runs = TileComponents::most_runs(connectivity, shape);
    std::ranges::copy(shape, runs.extents);
    runs.words_in_row = static_cast<uint32_t>(mask.words_in_row);
    runs.bits = mask.words;
    runs.begins = memory.take<uint32_t>(mask.word_count);
    runs.ranks = ranks_for(mask.word_count, memory);
    runs.parents = memory.take<uint32_t>(most_runs);
    runs.values = memory.take<uint32_t>(most_runs);
    runs.roots = memory.take<uint32_t>(ceil_div(most_runs, 32));
    runs.root_ranks = ranks_for(ceil_div(most_runs, 32), memory);
  }
};

}  // namespace

Index Labelling::summary_bytes(Index most, ResultSet /*used*/) const {
  // Runs and weights are counted in 32 bits, and positions along an axis in 31.
  const Index elements = element_count(bound_.data(), tiling().ndim());
  if (elements >= highest<uint32_t> || std::ranges::max(bound_) >= highest<int32_t>) return 0;
  const Index bytes = RunMemory(nullptr, bound_, connectivity()).memory.bytes();
  return bytes <= most ? bytes : 0;
}

Index Labelling::cleared_bytes(const Summary& summary) const {
  return RunMemory(summary.data, tiling().shape(), connectivity()).mask_bytes;
}

uint32_t Labelling::enough_weight() const {
  return purpose_ == Purpose::remove_small_objects ? convert<uint32_t>(min_size_) : 1;
}

std::optional<Index> Labelling::finish_summary(const Call& call) const {
  const int ndim = tiling().ndim();
  Runs runs = RunMemory(summary_of(call)->data, tiling().shape(), connectivity()).runs;
  std::vector<Point> earlier_rows = connectivity().steps();
  std::erase_if(earlier_rows, [&](const Point& step) { return step > Point{} || step[ndim - 1] != 0; });
  int previous_axis = ndim - 2;
  while (previous_axis >= 0 && !connectivity().axes[previous_axis]) --previous_axis;
  const Launcher launcher(
      call, objects_headers, runs_header,
      joined(declare_neighbours(earlier_rows, ndim), "constexpr Joining how{", connectivity().axes.to_ulong(), ", ",
             wraps().to_ulong(), ", ", connectivity().order, ", ", previous_axis, "};"));
  const Index words = runs.ranks.words;
  const bool rows_connect = connectivity().axes[ndim - 1];
  runs.count = static_cast<uint32_t>(rank_bits(launcher, joined("mark_runs<", rows_connect, ">"), runs, runs.ranks));
  runs.enough = enough_weight();
  launcher.run(joined("plant_runs<", ndim, ", how>"), words, runs);
  launcher.run("join_rows<neighbours, how>", words, runs);
  if (purpose_ != Purpose::label) {
    launcher.run("clear_weights", runs.count, runs);
    launcher.run(joined("weigh_runs<", ndim, ", how, ", purpose_ != Purpose::remove_small_objects, ">"), words, runs);
    launcher.run("spread_weights", runs.count, runs);
    return 0;
  }
  runs.root_ranks.words = static_cast<uint32_t>(ceil_div(runs.count, 32));
  const Index objects = rank_bits(launcher, "mark_roots", runs, runs.root_ranks);
  if (summary_of(call)->used[0]) launcher.run("number_runs", runs.count, runs);
  return objects;
}

void Labelling::run_cuda(const Call& call) const {
  const Launcher launcher(call, objects_headers, runs_header);
  RunMemory whole(summary_of(call)->data, tiling().shape(), connectivity());
  if (emitter_of(call) != nullptr)
    return whole.mask.pack(launcher, call.input(), purpose_ == Purpose::fill_holes, call.input().origin);
  const Block& output = call.output();
  const RowWalk walk(output.shape, output.ndim, {operand_of(output), whole.mask.operand()});
  whole.runs.enough = enough_weight();
  const Painting painting{whole.runs, walk.groups(0, output.dtype), walk.operands()[0], walk.operands()[1],
                          whole.mask.bit_at(output.origin)};
  constexpr std::array paints{"label", "is_light_or_outside", "is_light", "is_heavy"};
  launcher.run(joined("paint_runs<", stored_type_of(output.dtype), ", ", walk.axes(), ", ",
                      walk.is_vector(0, output.dtype, painting.grid),
                      ", Paint::", paints.at(static_cast<size_t>(purpose_)), ">"),
               painting.grid.count, painting);
}

}  // namespace slabflow
