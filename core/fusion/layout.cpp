#include "core/fusion/layout.hpp"

#include <cstdlib>

#include "slabflow/private/rows.cuh"

namespace slabflow::fusion {
int tune(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : usual;
}  // TUNE
namespace {

/// Shorter rows would leave too many lanes idle.
constexpr Index shortest_row = 96;
/// Kernels count indices in 32 bits.
constexpr Index longest_axis = Index{1} << 30;
/// The parameters of a launch may have 4 KiB.
constexpr size_t most_operands = 30;
constexpr size_t most_uniforms = 64;
constexpr int most_column_reach = 8;
/// Terms for all rows of a lane. More would take seconds to compile.
constexpr int most_terms = 480;
constexpr int most_unrolled_terms = 120;
/// Addresses, indices and predicates.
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
  int loaded = 0;
  for (size_t i = 0; i < program.terms.size(); ++i) {
    const int words = varies[i] ? rows_of(layout, i) * group_size * (bytes_of(program.terms[i].dtype) > 4 ? 2 : 1) : 0;
    kept += kept_steps[i] * words;
    widest = std::max(widest, words);
    loaded += program.terms[i].kind.is<Term::Load>() ? words : 0;
  }
  constexpr int for_a_reduction = 24;
  for (const Output& output : program.outputs) kept += output.accumulator.empty() ? 0 : for_a_reduction;
  return kept + std::max(widest, loaded) + spare_registers;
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
  if (reached.size() > 2 || total(last) > tune("T_COLS", most_column_reach) ||
      (layout.row_axis >= 0 && total(layout.row_axis) > tune("T_ROWREACH", 2)))
    return std::nullopt;
  layout.column_halo = static_cast<int>(round_up(total(last), group_size));
  layout.run_up = 2 * total(layout.slide_axis);
  // Rows that overlap between lanes cost more than fewer resident warps do.
  const int most_registers = layout.row_axis < 0 ? tune("T_REGS", 128) : tune("T_REGS3", 208);
  for (layout.rows = layout.row_axis < 0 ? 1 : tune("T_ROWS", 4);; layout.rows /= 2) {
    int& terms = layout.terms = 0;
    for (size_t i = 0; i < program.terms.size(); ++i) terms += rows_of(layout, i);
    layout.registers = registers_of(program, layout);
    // After three steps, the rows of the smallest windows are back in the registers where they began.
    layout.unrolled_steps = tune("T_UNROLL", layout.run_up > 2 && terms <= most_unrolled_terms ? 3 : 1);
    if (layout.registers <= most_registers && terms <= most_terms) return layout;
    if (layout.row_axis < 0 || layout.rows <= 2 * total(layout.row_axis)) return std::nullopt;
  }
}

}  // namespace slabflow::fusion
