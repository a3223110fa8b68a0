#include "core/fusion/layout.hpp"

#include <cstdlib>

#include "slabflow/private/rows.cuh"

namespace slabflow::fusion {
namespace {

/// Shorter rows would leave too many lanes idle.
constexpr Index shortest_row = 96;
/// Kernels count indices in 32 bits.
constexpr Index longest_axis = Index{1} << 30;
/// The parameters of a launch may have 4 KiB.
constexpr size_t most_operands = 30;
constexpr size_t most_uniforms = 64;
constexpr int most_column_reach = 8;
constexpr int most_row_reach = 2;
/// These count the terms over all rows of a lane. More would take seconds to compile.
constexpr int most_terms = 480;
constexpr int most_unrolled_terms = 120;
/// These were fastest on Hopper. With a third axis, overlapping rows cost more than fewer resident warps do.
constexpr int most_registers = 128;
constexpr int most_registers_with_rows = 208;
constexpr int most_registers_ahead = 24;
/// A thread needs about this many registers for addresses, indices and predicates.
constexpr int spare_registers = 36;

std::vector<Offset> reach_of(const Program& program) {
  std::vector<Offset> reach(program.terms.size());
  for (size_t i = reach.size(); i-- > 0;) {
    for (const Term::Argument& argument : program.terms[i].arguments()) {
      // At an edge, a mode may take the element from the other side.
      for (int axis = 0; axis < max_axes; ++axis) {
        int& own = reach[argument.term].at(axis);
        own = std::max(own, reach[i].at(axis) + std::abs(argument.offset.at(axis)));
      }
    }
  }
  return reach;
}

int rows_of(const Layout& layout, size_t term) {
  return layout.row_axis < 0 ? 1 : layout.rows + 2 * layout.reach[term].at(layout.row_axis);
}

int words_of(const Program& program, const Layout& layout, size_t term) {
  return rows_of(layout, term) * group_size * (bytes_of(program.terms[term].dtype) > 4 ? 2 : 1);
}

/// Gives the registers that the inputs of one step take.
int loaded_registers(const Program& program, const Layout& layout) {
  int count = 0;
  for (size_t i = 0; i < program.terms.size(); ++i)
    count += program.terms[i].kind.is<Term::Load>() ? words_of(program, layout, i) : 0;
  return count;
}

/// A term is computed as far ahead as its reach, and kept until its last reader has passed.
int registers_of(const Program& program, const Layout& layout) {
  const auto lead = [&](size_t term) { return layout.reach[term].at(layout.slide_axis); };
  std::vector<int> kept_steps(program.terms.size());
  std::vector<bool> varies;
  for (size_t i = 0; i < program.terms.size(); ++i) {
    varies.push_back(program.terms[i].kind.is<Term::Load>());
    for (const Term::Argument& argument : program.terms[i].arguments()) {
      varies[i] = varies[i] || varies[argument.term];
      const int steps = lead(argument.term) - lead(i) + std::abs(argument.offset.at(layout.slide_axis));
      kept_steps[argument.term] = std::max(kept_steps[argument.term], steps);
    }
  }
  int kept = 0;
  int widest = 0;
  for (size_t i = 0; i < program.terms.size(); ++i) {
    const int words = varies[i] ? words_of(program, layout, i) : 0;
    kept += kept_steps[i] * words;
    widest = std::max(widest, words);
  }
  constexpr int for_a_reduction = 24;
  for (const Output& output : program.outputs) kept += output.accumulator.empty() ? 0 : for_a_reduction;
  return kept + std::max(widest, loaded_registers(program, layout)) + spare_registers;
}

}  // namespace

std::optional<Layout> lay_out(const Program& program) {
  const Coords& shape = program.shape;
  const int last = shape.size() - 1;
  const auto uniforms =
      std::ranges::count_if(program.terms, [](const Term& term) { return term.kind.is<Term::Uniform>(); });
  if (last < 1 || shape[last] < shortest_row || std::ranges::max(shape) > longest_axis ||
      program.inputs.size() + program.outputs.size() > most_operands || uniforms > Index{most_uniforms})
    return std::nullopt;
  Layout layout{.reach = reach_of(program)};
  const auto total = [&](int axis) {
    return std::ranges::max(layout.reach, {}, [&](const Offset& reach) { return reach.at(axis); }).at(axis);
  };
  std::vector<int> reached;
  for (int axis = 0; axis < last; ++axis) {
    if (total(axis) > 0) reached.push_back(axis);
    if (shape[axis] >= shape[layout.slide_axis]) layout.slide_axis = axis;
  }
  if (!reached.empty()) layout.slide_axis = reached[0];
  if (reached.size() == 2) layout.row_axis = reached[1];
  if (reached.size() > 2 || total(last) > most_column_reach ||
      (layout.row_axis >= 0 && total(layout.row_axis) > most_row_reach))
    return std::nullopt;
  layout.column_halo = static_cast<int>(round_up(total(last), group_size));
  layout.run_up = 2 * total(layout.slide_axis);
  if (layout.row_axis >= 0) layout.rows = 2 * total(layout.row_axis);
  for (size_t i = 0; i < program.terms.size(); ++i) layout.terms += rows_of(layout, i);
  layout.registers = registers_of(program, layout);
  if (layout.registers > (layout.row_axis < 0 ? most_registers : most_registers_with_rows) || layout.terms > most_terms)
    return std::nullopt;
  // After three steps, the rows of the smallest windows are back in the registers where they began.
  layout.unrolled_steps = layout.terms <= most_unrolled_terms && layout.rows <= 2 ? 3 : 1;
  const int ahead = (layout.unrolled_steps - 1) * loaded_registers(program, layout);
  layout.loads_ahead = layout.run_up <= 2 && ahead <= most_registers_ahead;
  layout.registers += layout.loads_ahead ? ahead : 0;
  return layout;
}

}  // namespace slabflow::fusion
