// Times refine's descent as it is, beside two other ways to drive the same code: level by level from the host, and with
// one child launch for each cell. All three must give the same leaves.
#include "plugins/refine/bricks.cuh"
#include "plugins/refine/descent.cuh"
#include "tests/bench/device_timing.cuh"

namespace slabflow::test {
namespace {

constexpr Index elements = 1 << 28;
constexpr int root_level = 6;
constexpr size_t most_pending_launches = 1 << 20;

__global__ void make_terraces(float* field, Triple extents, float spacing) {
  const int32_t number = blockIdx.x * grid_threads + threadIdx.x;
  const Triple at = CellGrid(extents, 0).cell_of(number);
  field[number] = floorf(norm3df(at.at[0], at.at[1], at.at[2]) / spacing) + (mix_bits(number) >> 40) * 0x1p-28F;
}

template <int Axes>
__global__ void __launch_bounds__(brick_threads) summarise_all_bricks(const __grid_constant__ Bricks bricks) {
  summarise_bricks<float, Axes, brick_level_for(Axes), false, true>(bricks);
}

template <int Axes>
__global__ void __launch_bounds__(grid_threads)
    one_level(const __grid_constant__ Descent descent, int level, uint32_t count) {
  descend_one_level<Axes>(descent, level, count);
}

template <int Axes>
__global__ void __launch_bounds__(grid_threads) last_levels(const __grid_constant__ Descent descent, uint32_t count) {
  open_bricks<Axes>(descent, descent.branches_of(descent.brick_level), count);
}

template <int Axes>
void descend_from_the_host(const Descent& descent) {
  uint32_t count = 0;
  for (int level = root_level; level >= descent.brick_level; --level) {
    const int64_t threads =
        level == root_level ? CellGrid(descent.leaves.input.extents, level).size() : int64_t{count} << Axes;
    one_level<Axes><<<blocks_for(threads), grid_threads>>>(descent, level, count);
    count = downloaded(&descent.gatherings[level].items, 1)[0];
    if (count == 0) return;
  }
  last_levels<Axes><<<blocks_for_bricks(count), grid_threads>>>(descent, count);
}

template <int Axes>
__global__ void one_cell(const Descent* descent, int level, Branch parent) {
  __shared__ Tally tally;
  if (level < descent->brick_level) return open_bricks<Axes>(*descent, &parent, 1);
  const Visit visit = level == root_level
                          ? visit_root(*descent)
                          : visit_child<Axes>(*descent, level, threadIdx.x < 1 << Axes ? &parent : nullptr);
  if (write_if_leaf(*descent, level, visit, tally) < 0) return;
  const Branch branch{CellGrid(descent->leaves.input.extents, level).number_of(visit.cell), visit.first_leaf};
  one_cell<Axes><<<1, 32, 0, cudaStreamFireAndForget>>>(descent, level - 1, branch);
  check_child_launch(descent->status);
}

template <int Axes>
bool compare(Triple extents, float spacing) {
  const auto field = device_array<float>(elements);
  const auto origins = device_array<int64_t>(elements);
  const auto sizes = device_array<int64_t>(elements / 4);
  const auto values = device_array<float>(elements / 4);
  const auto state = device_array<int64_t>(refine_words);
  make_terraces<<<blocks_for(elements), grid_threads>>>(field.get(), extents, spacing);

  const Tile tile{
      field.get(), SLABFLOW_FLOAT32, Axes, extents, {int64_t{extents.at[1]} * extents.at[2], extents.at[2], 1}};
  Descent descent{};
  descent.leaves = {
      tile,         {},         {0.5, true, 0, root_level}, SLABFLOW_FLOAT32, -1, {}, origins.get(), sizes.get(),
      values.get(), state.get()};
  WorkspaceLayout needed;
  descent.lay_out(needed, extents, Axes, root_level);
  const auto memory = device_array<char>(needed.bytes());
  WorkspaceLayout workspace(memory.get());
  descent.lay_out(workspace, extents, Axes, root_level);
  const auto on_device = device_array<Descent>(1);
  require(cudaMemcpy(on_device.get(), &descent, sizeof(descent), cudaMemcpyHostToDevice));

  const Bricks bricks{{static_cast<char*>(tile.data), {tile.strides[0], tile.strides[1], 1}},
                      {},
                      extents,
                      descent.leaves.rule,
                      descent.cells[descent.brick_level],
                      descent.cells[descent.brick_level + 1]};
  summarise_all_bricks<Axes><<<brick_blocks(extents, Axes, descent.brick_level), brick_threads>>>(bricks);
  const double ascent = milliseconds_of(10, [&] { launch_ascent(descent, nullptr); });
  const int32_t roots = CellGrid(extents, root_level).size();
  const uint32_t leaves = downloaded(descent.first_leaves + roots, 1)[0];
  std::printf("%d-D, %5.2f%% leaves: ascent %.3f ms; descent:", Axes, 100.0 * leaves / elements, ascent);

  std::vector<float> expected;
  bool right = true;
  const auto time = [&](const char* name, int runs, auto descend) {
    require(cudaMemset(values.get(), 0xff, leaves * sizeof(float)));
    uint32_t status = 0;
    const double milliseconds = milliseconds_of(runs, [&] {
      require(cudaMemsetAsync(descent.gatherings, 0, (highest_level + 1) * sizeof(Gathering)));
      descend();
      status = downloaded(descent.status, 1)[0];
    });
    if (status == cudaErrorLaunchPendingCountExceeded && !expected.empty())
      return static_cast<void>(std::printf(" %s exhausts the pool", name));
    require(static_cast<cudaError_t>(status));
    if (expected.empty()) expected = downloaded(values.get(), leaves);
    right = right && expected == downloaded(values.get(), leaves);
    std::printf(" %s %.3f%s", name, milliseconds, right ? "" : " WRONG");
  };
  time("gathered", 10, [&] { launch_descent(descent, nullptr); });
  time("host", 10, [&] { descend_from_the_host<Axes>(descent); });
  size_t usual_pool = 0;
  require(cudaDeviceGetLimit(&usual_pool, cudaLimitDevRuntimePendingLaunchCount));
  if (leaves < elements / 50) {
    require(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, most_pending_launches));
    time("per cell", 1, [&] { one_cell<Axes><<<blocks_for(roots), grid_threads>>>(on_device.get(), root_level, {}); });
    require(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, usual_pool));
  }
  std::printf("\n");
  return right;
}

}  // namespace
}  // namespace slabflow::test

int main() {
  using slabflow::test::compare;
  bool right = true;
  for (const float spacing : {3300.0F, 265.0F, 24.0F}) right = compare<2>({{1, 16384, 16384}}, spacing) && right;
  for (const float spacing : {1220.0F, 200.0F, 19.0F}) right = compare<3>({{256, 1024, 1024}}, spacing) && right;
  return right ? 0 : 1;
}
