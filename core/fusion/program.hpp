// Formulas, windows and reductions that share one kernel on a GPU, as a list of terms.
//
// Two rounds of `u + 0.1 * laplace(u)` on a plane are a load, and then twice: the curvature along the last axis, that
// along the first added to it, a product, and a sum. The last sum is the only output.
#pragma once

#include <bitset>

#include "core/base/boundary.hpp"
#include "core/base/one_of.hpp"
#include "core/formula/program.hpp"
#include "slabflow/private/stencil.hpp"

namespace slabflow::fusion {

struct Term {
  struct Load {
    int input;
  };
  /// A formula over scalars, which the host evaluates for the task that it is from.
  struct Uniform {
    formula::Program program;
    int task;
    /// The same formula as CUDA that reads a table `scalars`. It is empty unless the value changes from round to round
    /// and a GPU gives the same bits as the host.
    std::string on_device{};
  };
  struct Argument {
    int term = 0;
    Offset offset{};
    int beyond = -1;  ///< the term that stands for it beyond an edge in the mode `constant`
  };
  struct Expression {
    std::string text;  ///< as in a Stencil
    std::vector<Argument> arguments{};
    Modes modes{};
    /// Along these axes it is also computed beyond the edges, where it repeats.
    std::bitset<max_axes> periodic{};
  };

  OneOf<Load, Uniform, Expression> kind;
  DType dtype = SLABFLOW_BOOL;

  std::span<const Argument> arguments() const {
    return kind.is<Expression>() ? kind.as<Expression>().arguments : std::span<const Argument>{};
  }
};

/// An array to store, or the inputs of a reduction. The terms have the types that are stored or reduced.
struct Output {
  std::vector<int> terms;
  std::string accumulator{};
};

struct Program {
  Coords shape;
  std::vector<DType> inputs{};
  std::vector<Term> terms{};  ///< each after its arguments
  std::vector<Output> outputs{};
  std::vector<CudaHeader> headers{};
};

/// The files of strip.cuh and of these headers, ending with a null name.
std::vector<slabflow_source> header_table(std::span<const CudaHeader> headers);

}  // namespace slabflow::fusion
