#pragma once

#include "core/fusion/layout.hpp"

namespace slabflow::fusion {

/// What the memory of one launch decides about an operand's code.
enum class Use : char { none, elements, vectors };

/// The kernel `fused(StripGrid, PlacedOperands, Uniforms)`. Its operands are the inputs and then the outputs, with a
/// use for each, and its uniforms follow the order of their terms. One more is the address of the table of scalars.
std::string cuda_source(const Program& program, const Layout& layout, std::span<const Use> uses, bool reads_table);

}  // namespace slabflow::fusion
