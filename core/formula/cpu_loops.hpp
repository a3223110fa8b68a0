// The SIMD loops that a formula's instructions run on the CPU.
#pragma once

#include "core/formula/program.hpp"

namespace slabflow::formula {

/// Applies one instruction to `count` elements. The result lies apart from the arguments.
using Loop = void (*)(void* result, const void* const* arguments, int count);

/// Gives the loop that runs an instruction, which must have arguments.
Loop loop_for(const Program& program, const Instruction& instruction);

/// Multiplies the first two arguments and adds the third, with the two roundings of separate loops. For real types.
Loop product_sum_loop(DType type);

/// Gives the loop for exp, or for one of the functions that follow it in Op.
Loop transcendental_loop(Op op, DType type);

/// Reads elements `step` apart into their compute type.
void load_elements(DType dtype, const void* from, Index step, void* to, int count);

/// Writes elements of the compute type, all of which `dtype` holds, `step` apart.
void store_elements(DType dtype, const void* from, void* to, Index step, int count);

}  // namespace slabflow::formula
