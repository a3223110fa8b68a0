// Compiles the syntax tree of a formula into a typed program.
#pragma once

#include "core/formula/builder.hpp"
#include "core/formula/syntax.hpp"

namespace slabflow::formula {

/// What a name or a call stands for.
struct Symbol {
  enum class Kind { array, scalar, constant };
  Kind kind = Kind::constant;
  int id = -1;  ///< the caller's, for an array or a scalar
  NumberType type{};
  HostArray constant{};
};

/// Resolves names, `size(...)`, and reductions such as `mean(...)`. Throws UserError.
using Resolver = std::function<Symbol(const Expression&)>;

struct Compiled {
  Program program;
  NumberType type;
};

/// Whether this `dtype` of a step also makes the step compute in float64, as float64 and complex128 do.
inline bool asks_for_float64(std::optional<DType> dtype) { return dtype && part_type_of(*dtype) == SLABFLOW_FLOAT64; }

/// Converts the result to `dtype` if one is given.
/// Throws UserError, without a place.
Compiled compile(const Expression& expression, const Resolver& resolve, std::optional<DType> dtype = {});

/// The functions that work on each element by itself, with the number of their operands.
std::map<std::string, size_t> elementwise_functions();

/// Whether it is a call whose value the resolver gives, as that of a reduction is.
bool is_resolved_call(const Expression& expression);

}  // namespace slabflow::formula
