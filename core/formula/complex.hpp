// Complex arithmetic, as instructions on the two parts.
#pragma once

#include <string>

#include "core/formula/builder.hpp"

namespace slabflow::formula {

bool has_complex(std::span<const Value> values);

/// Applies an operator or a function by its name in formulas. Some operands may be real. Throws UserError if it has no
/// meaning for complex numbers.
Value apply_to_complex(Builder& build, const std::string& name, std::span<const Value> operands);

}  // namespace slabflow::formula
