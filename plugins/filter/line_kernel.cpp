#include "plugins/filter/line_kernel.hpp"

#include <bit>

#include "plugins/filter/line.cuh"

namespace slabflow {
namespace {

/// The stretches of a thread block must fit 48 KiB of shared memory.
constexpr Index most_taps_along_rows = 2049;
/// Shorter rows would leave most lanes idle.
constexpr Index shortest_row = 128;

int axis_of(const Pass& pass) {
  int axis = 0;
  while (axis + 1 < max_axes && pass.reach.size(axis) == 1) ++axis;
  return axis;
}

/// The longest run of 2^n + 1 that fits the registers and wastes little of a row.
Index run_along(Index length, Index longest) {
  Index run = std::bit_floor(static_cast<size_t>(longest - 1)) + 1;
  while (run > 5 && 4 * round_up(length, 32 * run) > 5 * length) run = run / 2 + 1;
  return run;
}

}  // namespace

bool is_long_line(const Pass& pass, Join join, const Array& input) {
  // Up to these lengths, a kernel that is written out for its taps is faster on Hopper.
  const Index least_taps = picks(join) ? 34 : 130;
  const int axis = axis_of(pass);
  const Index taps = pass.reach.size(axis);
  return taps >= least_taps && taps == pass.reach.volume() && taps == std::ssize(pass.taps) &&
         (axis + 1 < input.ndim || (taps <= most_taps_along_rows && input.bound[axis] >= shortest_row));
}

void run_long_line(const Call& call, const Pass& pass, const Recipe& recipe, Ending ending, const Block& input,
                   const Block& output, void* table) {
  const int axis = axis_of(pass);
  const int last = output.ndim - 1;
  const Index taps = std::ssize(pass.taps);
  const DType sum = register_type_of(recipe.sum);
  const Index fits_registers = 128 / bytes_of(sum);
  const Index longest_across = picks(recipe.join) ? std::min(2 * fits_registers, taps) : fits_registers;
  const Index run =
      axis == last
          ? run_along(output.shape[last], std::min(fits_registers + 1, taps))
          : static_cast<Index>(std::bit_floor(static_cast<size_t>(std::min(longest_across, output.shape[axis]))));
  WindowGrid grid{operand_of(input), operand_of(output), {}, {}, {}, {}, 1, 0, 0};
  grid.input.data -= pass.reach.before.at(axis) * input.strides[axis] * bytes_of(input.dtype);
  for (int i = 0; i <= last; ++i) {
    grid.extents[i] = static_cast<int32_t>(output.shape[i]);
    grid.tile[i] = static_cast<int32_t>(i == axis ? run : 1);
    grid.tiles[i] = static_cast<uint32_t>(ceil_div(output.shape[i], grid.tile[i]));
    if (i < last) grid.rows *= grid.tiles[i];
  }
  const Index across = axis == last ? 32 : std::min<Index>(std::bit_ceil(grid.tiles[last]), 64);
  const Index threads = axis == last ? 32 * warps_along_rows : 256;
  grid.blocks_per_row = static_cast<uint32_t>(ceil_div(grid.tiles[last], across));
  const std::string body = joined(axis == last ? "join_along_rows<" : "join_across_rows<", spelled("Join", recipe.join),
                                  ", ", spelled("Ending", ending), ", ", output.ndim, ", ", axis, ", ", taps, ", ", run,
                                  ", ", input.dtype, ", ", sum, ", ", output.dtype, ">(grid, weights, divisor);");
  const CudaKernel kernel{
      filter_headers,
      kernel_source("plugins/filter/line.cuh", joined(threads, ", ", 512 / threads), "line",
                    joined("const __grid_constant__ WindowGrid grid, const ", sum, "* weights, ", sum, " divisor"),
                    body),
      "line",
      {grid.blocks_per_row * ceil_div(grid.rows, threads / across), 1, 1},
      {across, threads / across, 1}};
  with_type(sum, [&](auto zero) {
    using Sum = Either<(sizeof(zero) < 4), int32_t, decltype(zero)>;
    std::vector<Sum> weights;
    for (const Tap& tap : pass.taps) weights.push_back(static_cast<Sum>(tap.weight));
    if (recipe.join == Join::weigh) call.upload(table, weights.data(), taps * Index{sizeof(Sum)});
    const auto divisor = static_cast<Sum>(recipe.divisor);
    call.launch(kernel, &grid, &table, &divisor);
  });
}

}  // namespace slabflow
