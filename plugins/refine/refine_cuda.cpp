#include "plugins/refine/bricks.cuh"
#include "plugins/refine/descent.hpp"
#include "plugins/refine/refine.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {

extern const slabflow_source refine_headers[];

namespace {

Operand operand_of(const Tile& tile) {
  return {static_cast<char*>(tile.data), {tile.strides[0], tile.strides[1], tile.strides[2]}};
}

bool is_vector(const Tile& tile) {
  return reinterpret_cast<uintptr_t>(tile.data) / bytes_of(tile.dtype) % group_size == 0 &&
         tile.strides[0] % group_size == 0 && tile.strides[1] % group_size == 0;
}

void launch_bricks(const Call& call, const Descent& descent) {
  const Leaves& leaves = descent.leaves;
  const Bricks bricks{operand_of(leaves.input),
                      operand_of(leaves.tags),
                      leaves.input.extents,
                      leaves.rule,
                      descent.cells[descent.brick_level],
                      descent.cells[descent.brick_level + 1]};
  const std::string body =
      joined("summarise_bricks<", leaves.input.dtype, ", ", leaves.input.axes, ", ", descent.brick_level, ", ",
             leaves.tags.data != nullptr, ", ", is_vector(leaves.input) && is_vector(leaves.tags), ">(bricks);");
  call.launch({refine_headers,
               kernel_source("plugins/refine/bricks.cuh", joined(brick_threads), "summarise_all_bricks",
                             "const __grid_constant__ Bricks bricks", body),
               "summarise_all_bricks",
               {brick_blocks(bricks.extents, leaves.input.axes, descent.brick_level), 1, 1},
               {brick_threads, 1, 1}},
              &bricks);
}

}  // namespace

Index Refine::gpu_workspace_bytes(Triple extents) const {
  WorkspaceLayout workspace;
  Descent{}.lay_out(workspace, extents, input_.ndim, rule_.root_level);
  return workspace.bytes();
}

void Refine::run_cuda(const Call& call) const {
  Descent descent{};
  descent.leaves = leaves_of(call);
  const Tile& input = descent.leaves.input;
  WorkspaceLayout workspace(call->workspace);
  descent.lay_out(workspace, input.extents, input.axes, rule_.root_level);
  launch_bricks(call, descent);
  launch_ascent(descent, call->stream);
  launch_descent(descent, call->stream);

  // If the block's roots are a single run in the table, only the total of their leaves is downloaded.
  const Index roots = CellGrid(input.extents, rule_.root_level).size();
  const Index skipped = descent.leaves.paints() || roots_per_run(input) == roots ? roots : 0;
  std::vector<uint32_t> words(roots + 2 - skipped);
  call.download(words.data(), descent.first_leaves + skipped, std::ssize(words) * Index{sizeof(uint32_t)});
  check_cuda(static_cast<int>(words.back()), "launch a child grid");
  if (!descent.leaves.paints()) emit_runs(call, [&](Index root) { return root == 0 ? 0 : words[root - skipped]; });
}

}  // namespace slabflow
