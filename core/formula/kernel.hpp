// Runs a program over one block.
#pragma once

#include <span>

#include "core/formula/cpu_loops.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow::formula {

/// The most arrays and indices that one kernel takes.
inline constexpr size_t most_operands = 56;

/// Gives the value of a scalar, by its id.
using Scalars = std::function<const HostArray&(int)>;

/// A value of any type. Only complex128 needs the second word.
using UniformBits = std::array<Index, 2>;

/// Evaluates a program that reads no array and no index.
HostArray evaluate(const Program& program, const Scalars& scalars = {});

/// A launch on a GPU, with the bytes of its parameters.
struct CudaLaunch {
  CudaKernel kernel;
  GroupGrid grid;
  std::vector<Operand> operands;
  std::vector<Index> uniforms;
};

/// A program with its scalars bound. Its methods may be called from many threads at once.
class Kernel {
 public:
  /// `shape` is that of the whole result.
  Kernel(const Program& program, const Coords& shape, const Scalars& scalars);

  /// What run_on_cpu needs for this program.
  static Index workspace_bytes(const Program& program);

  /// `inputs` stand in the order of the program's loads, each broadcast to the output's shape.
  void run_on_cpu(std::span<const View> inputs, const View& output, std::byte* workspace) const;
  CudaLaunch for_gpu(std::span<const View> inputs, const View& output) const;

 private:
  class Piece;

  /// Operand 0 is the output. Then each load and index has one; an index has no memory, and counts from `data`.
  RowWalk walk(std::span<const View> inputs, const View& output) const;

  Program program_;
  Coords shape_;
  std::vector<bool> uniform_;
  std::vector<UniformBits> uniform_bits_;
  /// By instruction: its operand if it is a load or an index, and otherwise -1.
  std::vector<int> operand_;
  /// By instruction: the register that holds its values, or -1 if it needs none.
  std::vector<int> register_;
  Index register_bytes_;
  std::vector<Loop> loops_;
};

}  // namespace slabflow::formula
