#include "plugins/objects/watershed/flooding.hpp"
#include "plugins/objects/watershed/fronts.cuh"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/workspace.hpp"

namespace slabflow {
namespace {

constexpr const char* fronts_header = "plugins/objects/watershed/fronts.cuh";

void carve_fronts(WorkspaceLayout& memory, const Index* shape, int ndim, Landscape& land) {
  const BitMask front(shape, ndim, memory);
  land.words_in_row = static_cast<uint32_t>(front.words_in_row);
  land.words = static_cast<uint32_t>(front.word_count);
  land.front = front.words;
  land.next_front = memory.take<uint32_t>(front.word_count);
  land.last_round = memory.take<int32_t>(1);
}

Landscape landscape_of(const Call& call) {
  const Block& output = call.output();
  Landscape land{};
  land.first = operand_of(call.input(0));
  land.second = operand_of(call.input(1));
  land.output = operand_of(output);
  std::copy_n(output.shape, output.ndim, land.extents);
  WorkspaceLayout memory(call->workspace);
  carve_fronts(memory, output.shape, output.ndim, land);
  return land;
}

/// Gives the number of threads for a kernel that calls for_own_elements.
Index threads_for(const Landscape& land) { return ceil_div(land.words, 4) * 32; }

}  // namespace

Index NeighbourWindow::gpu_workspace_bytes(const Index* shape) const {
  WorkspaceLayout memory;
  Landscape land{};
  carve_fronts(memory, shape, connectivity_.ndim, land);
  return memory.bytes();
}

Launcher NeighbourWindow::launcher_for(const Call& call) const {
  return {call, objects_headers, fronts_header, declare_neighbours(connectivity_.steps(), connectivity_.ndim)};
}

void Flood::run_cuda(const Call& call) const {
  // A needless round costs only its launch, which is less than waiting after each round to learn whether it was the
  // last.
  constexpr int rounds_between_looks = 8;
  const Launcher launcher = launcher_for(call);
  const std::string kind = joined("<", call.input().dtype, ", ", counts_steps_, ", neighbours>");
  Landscape land = landscape_of(call);
  call.upload(land.last_round, &land.round, sizeof(land.round));
  land.round = 1;
  launcher.run("begin_flood" + kind, threads_for(land), land);
  while (launcher.fetch(land.last_round) == land.round) {
    for (int i = 0; i < rounds_between_looks; ++i) {
      ++land.round;
      launcher.run("advance_flood" + kind, land.words, land);
      std::swap(land.front, land.next_front);
    }
  }
}

void Downhill::run_cuda(const Call& call) const {
  const Landscape land = landscape_of(call);
  launcher_for(call).run(joined("point_downhill<", call.input().dtype, ", neighbours>"), threads_for(land), land);
}

void Descend::run_cuda(const Call& call) const {
  const Landscape land = landscape_of(call);
  call.copy(call.input(), call.output());
  launcher_for(call).run(joined("descend<uint", 8 * bytes_of(call.input().dtype), "_t, neighbours>"), threads_for(land),
                         land);
}

}  // namespace slabflow
