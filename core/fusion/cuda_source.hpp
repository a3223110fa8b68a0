#pragma once

#include "core/fusion/layout.hpp"

namespace slabflow::fusion {

/// How a launch reads or writes an operand: not at all, element by element, or in vectors where its memory is aligned.
enum class Use : char { none, elements, vectors };

/// Gives the source of the kernel `fused(StripGrid, PlacedOperands, Uniforms)`. Its operands are the inputs and then
/// the outputs, and `uses` has an entry for each. Its uniforms follow the order of their terms, and a last one holds
/// the address of the table of scalars.
std::string cuda_source(const Program& program, const Layout& layout, std::span<const Use> uses, bool reads_table);

}  // namespace slabflow::fusion
