// What an operation tells the runtime so that its work can join the kernel of its neighbours on a GPU.
// The arithmetic must be that of the operation's own kernels, to the bit.
#pragma once

#include <array>
#include <vector>

#include "slabflow/private/text.hpp"

namespace slabflow {

/// A step along each axis.
using Offset = std::array<int, max_axes>;

/// The header that declares the functions and types which some CUDA text uses.
struct CudaHeader {
  const slabflow_source* table = nullptr;
  const char* name = nullptr;
};

/// One element of a window's result, as terms that each use earlier ones at its own place or nearby.
///
/// The runtime applies the mode wherever an offset leaves the array. That is right only if no chain of terms steps
/// along one axis twice, as holds for the passes of a separable filter.
struct Stencil {
  struct Argument {
    int term = 0;
    Offset offset{};
  };
  struct Term {
    DType dtype = SLABFLOW_BOOL;
    /// In CUDA. $0, $1 and so on are the arguments, @0 is the index along axis 0, and #0 is the length of that axis.
    std::string expression{};
    std::vector<Argument> arguments{};
  };
  /// The number of the term that is the window's input.
  static constexpr int input = 0;

  CudaHeader header{};
  /// The last is the result. A stencil with no term but the input offers nothing.
  std::vector<Term> terms{Term{}};

  int add(DType dtype, std::string expression, std::vector<Argument> arguments) {
    terms.push_back({dtype, std::move(expression), std::move(arguments)});
    return static_cast<int>(terms.size()) - 1;
  }
  static Argument along(int term, int axis, int distance) {
    Argument argument{term};
    argument.offset.at(axis) = distance;
    return argument;
  }
};

/// A reduction of whole arrays, as a CUDA class of which each thread has an object:
///
///     Type(Type::Shared& in_shared_memory, int64_t* state);   // by all threads of a thread block
///     void add(uint32_t valid_bits, Group<Input>... inputs);  // by all lanes of a warp
///     void finish();                                          // by all threads of a thread block
struct Accumulator {
  CudaHeader header{};
  std::string type{};
  /// Optionally a function `Result finisher(int64_t* state)` for all lanes of one warp, which gives the first lane the
  /// scalar that the host would get, and leaves a state that has seen nothing.
  std::string finisher{};
};

/// A number in CUDA, converted to this type.
inline std::string literal(DType dtype, double value) {
  return joined("static_cast<", dtype, ">(bits_as<double>(", bits_as<uint64_t>(value), "ULL))");
}

}  // namespace slabflow
