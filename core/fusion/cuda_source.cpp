// Writes the CUDA of a fused kernel, whose loop takes one step along the slide axis at a time (see layout.hpp).
//
// The writer starts from each output and asks for the value of a term at an offset, which asks for its arguments in
// turn. A value in another lane's columns comes by a shuffle, and one from an earlier step is kept in a variable that
// is shifted after each step. Only the others are computed or loaded.
#include "core/fusion/cuda_source.hpp"

#include <map>

#include <utility>
#include "slabflow/private/rows.cuh"

namespace slabflow::fusion {
namespace {

constexpr int register_file = 64 << 10;

/// In this class, an offset counts from the thread's first row and column, and from the slide's current index.
class Writer {
 public:
  Writer(const Program& program, const Layout& layout, std::span<const Use> uses, bool reads_table)
      : program_(program), layout_(layout), uses_(uses), reads_table_(reads_table), last_(program.shape.size() - 1) {
    for (const Term& term : program.terms) {
      const auto* expression = term.kind.find<Term::Expression>();
      const bool reads_index = expression != nullptr && expression->text.find('@') != std::string::npos;
      varies_.push_back(term.kind.is<Term::Load>() || reads_index ||
                        std::ranges::any_of(term.arguments(), [&](const auto& each) {
                          return varies_[each.term] || each.offset != Offset{};
                        }));
      uniform_number_.push_back(uniforms_);
      uniforms_ += term.kind.is<Term::Uniform>() ? 1 : 0;
    }
  }

  std::string source() {
    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      if (uses_[program_.inputs.size() + i] != Use::none) give(program_.outputs[i], program_.inputs.size() + i);
    }
    std::string text;
    for (const CudaHeader& header : program_.headers) append(text, "#include \"", header.name, "\"\n");
    const int first = layout_.slide_axis;
    std::string body =
        joined("using namespace formula::math;\nusing namespace fusion;\nusing Own = Strip<", last_ + 1, ", ", first,
               ", ", layout_.row_axis, ", ", layout_.column_halo, ">;\nconst Own strip(grid);\n", setup_);
    append(body, "int32_t slide = strip.at[", first, "] - ", layout_.run_up,
           ";\nconst auto step = [&]<bool near_edge>(", loaded_names(), ") {\n", prefetches_, step_, results_);
    for (const auto& shift : shifts_) body += shift.second;
    append(body, "++slide;\n__syncwarp();\n};\n#pragma unroll 1\nwhile (slide < strip.end) {\n", steps(), "}\n",
           ending_);
    // The estimate leaves out what the expressions themselves need.
    const int resident = std::clamp(register_file / block_threads / (layout_.registers + layout_.terms / 3), 1, 8);
    return text + kernel_source("core/fusion/strip.cuh", joined(block_threads, ", ", resident), "fused",
                                joined("const __grid_constant__ fusion::StripGrid grid, const __grid_constant__ "
                                       "fusion::PlacedOperands<",
                                       uses_.size(), "> operands, const __grid_constant__ Uniforms<", uniforms_ + 1,
                                       "> uniforms"),
                                body);
  }

 private:
  struct Load {
    std::string name;
    std::string source;
    int lead;
  };

  std::string loaded_names() const {
    std::string text;
    for (const Load& load : loads_) append(text, text.empty() ? "" : ", ", "const auto ", load.name);
    return text;
  }

  /// Gives the body of the slide's loop, which takes one step or several unrolled ones.
  std::string steps() const {
    const auto loads = [&](int ahead) {
      std::string text;
      for (const Load& load : loads_)
        append(text, "const auto ", load.name, "_", ahead, " = ", load.source, ".load(here + ", load.lead + ahead,
               ");\n");
      return text;
    };
    const auto step = [&](int ahead, bool near_edge) {
      std::string names;
      for (const Load& load : loads_) append(names, names.empty() ? "" : ", ", load.name, "_", ahead);
      return joined("step.template operator()<", near_edge, ">(", names, ");\n");
    };
    std::string text = "const int32_t here = slide;\n" + loads(0);
    // Steps that are far from both ends of the axis have code of their own, which applies no mode along it.
    if (has_slide_edges_) {
      append(text, "if (slide < ", layout_.run_up / 2, " || slide + ", layout_.run_up + layout_.unrolled_steps,
             " > grid.lengths[", layout_.slide_axis, "]) {\n", step(0, true), "continue;\n}\n");
    }
    for (int i = 1; layout_.loads_ahead && i < layout_.unrolled_steps; ++i) text += loads(i);
    for (int i = 0; i < layout_.unrolled_steps; ++i)
      append(text, i == 0 || layout_.loads_ahead ? "" : loads(i), step(i, false));
    return text;
  }

  void give(const Output& output, size_t operand) {
    const std::string place = joined("operands.of[", operand, "]");
    const std::string target = joined("target", operand);
    append(setup_, "const Own::Target<", layout_.rows, "> ", target, "(strip, ", place, ", ",
           bytes_of(program_.terms[output.terms[0]].dtype), ");\n");
    append(results_, "if (", target, ".takes(slide)) {\n");
    if (!output.accumulator.empty()) {
      append(setup_, "__shared__ ", output.accumulator, "::Shared shared", operand, ";\n", output.accumulator, " total",
             operand, "(shared", operand, ", reinterpret_cast<int64_t*>(", place, ".data));\n");
      append(ending_, "total", operand, ".finish();\n");
    }
    for (int row = 0; row < layout_.rows; ++row) {
      Offset at{};
      if (layout_.row_axis >= 0) at.at(layout_.row_axis) = row;
      std::string groups;
      for (const int term : output.terms) {
        append(groups, ", Group<", program_.terms[term].dtype, ">{{");
        for (at.at(last_) = 0; at.at(last_) < group_size; ++at.at(last_)) append(groups, value(term, at), ", ");
        groups += "}}";
      }
      if (output.accumulator.empty()) {
        append(results_, target, ".store<", uses_[operand] == Use::vectors, ">(slide, ", row, groups, ");\n");
      } else {
        append(results_, "total", operand, ".add(", target, ".columns(", row, ")", groups, ");\n");
      }
    }
    results_ += "}\n";
  }

  /// Gives the variable that holds an expression, and declares it in `code` if it is new.
  std::string let(std::string& code, const std::string& type, const std::string& expression) {
    std::string& name = names_[type + expression];
    if (name.empty()) append(code, "const ", type, " ", name = joined("v", count_++), " = ", expression, ";\n");
    return name;
  }

  std::string value(int number, Offset at) {
    if (!varies_[number]) at = {};
    if (const auto known = values_.find({number, at}); known != values_.end()) return known->second;
    return values_[{number, at}] = fresh_value(number, at);
  }

  std::string fresh_value(int number, const Offset& at) {
    const Term& term = program_.terms[number];
    const std::string type = cuda_name_of(term.dtype);
    if (const auto* uniform = term.kind.find<Term::Uniform>();
        uniform != nullptr && reads_table_ && !uniform->on_device.empty()) {
      if (!std::exchange(has_table_, true))
        append(setup_, "const auto* scalars = bits_as<const int64_t*>(uniforms.bits[", uniforms_, "]);\n");
      return let(setup_, type, uniform->on_device);
    }
    if (term.kind.is<Term::Uniform>())
      return let(setup_, type, joined("from_word<", type, ">(uniforms.bits[", uniform_number_[number], "])"));
    if (!varies_[number]) return let(setup_, type, spelled(term, at));
    Offset other = at;
    if (const auto column = static_cast<int>(round_down(at.at(last_), group_size)); column != 0) {
      other.at(last_) -= column;
      return let(step_, type, joined("from_lane(", value(number, other), ", ", column / group_size, ")"));
    }
    if (const int step = other.at(layout_.slide_axis)++; step < layout_.reach[number].at(layout_.slide_axis)) {
      std::string name = joined("v", count_++);
      append(setup_, type, " ", name, "{};\n");
      const std::string newer = value(number, other);
      append(shifts_[step], name, " = ", newer, ";\n");
      return name;
    }
    if (term.kind.is<Term::Expression>()) return let(step_, type, spelled(term, at));
    return let(step_, type, joined(loaded(term.kind.as<Term::Load>().input, at), ".at[", at.at(last_), "]"));
  }

  std::string loaded(int input, const Offset& at) {
    const DType dtype = program_.inputs[input];
    const bool vector = uses_[input] == Use::vectors;
    const int row = layout_.row_axis < 0 ? 0 : at.at(layout_.row_axis);
    const int before = count_;
    const std::string source = let(
        setup_, "auto", joined("Own::Source<", dtype, ", ", vector, ">(strip, operands.of[", input, "], ", row, ")"));
    std::string name = source + "_row";
    if (count_ == before) return name;
    const int lead = at.at(layout_.slide_axis);
    loads_.push_back({name, source, lead});
    const int ahead = layout_.run_up > 0 ? (layout_.loads_ahead ? 3 : 2) : 0;
    if (vector && ahead > 0 && row >= 0 && row < layout_.rows)
      append(prefetches_, "if (slide + ", ahead, " < strip.end) ", source, ".prefetch(slide + ", lead + ahead, ");\n");
    return name;
  }

  std::string index(int axis, const Offset& at) const {
    return joined("(", axis == layout_.slide_axis ? "slide" : joined("strip.at[", axis, "]"), " + ", at.at(axis), ")");
  }

  /// Gives the term's text with its placeholders filled in: `$n` is argument n, `@n` the index along axis n, and `#n`
  /// the length of that axis.
  std::string spelled(const Term& term, const Offset& at) {
    const auto& expression = term.kind.as<Term::Expression>();
    std::string text;
    for (size_t i = 0; i < expression.text.size();) {
      const char sign = expression.text[i++];
      if (sign != '$' && sign != '@' && sign != '#') {
        text += sign;
        continue;
      }
      const int number = expression.text[i++] - '0';
      const std::string length = joined("grid.lengths[", number, "]");
      if (sign == '$') text += tap(expression, expression.arguments[number], at, last_);
      if (sign == '#') text += length;
      if (sign == '@')
        text +=
            expression.periodic[number] ? joined("wrapped(", index(number, at), ", ", length, ")") : index(number, at);
    }
    return text;
  }

  /// Whether the element at the offset `at` has the index `wanted` along this axis in any thread. Tiles begin at
  /// multiples of their size, which rules most offsets out.
  bool may_have(int axis, const Offset& at, Index wanted) const {
    const int period = axis == last_ ? group_size : (axis == layout_.row_axis ? layout_.rows : 1);
    return (wanted - at.at(axis)) % period == 0;
  }

  /// An argument of the element at `at`, with the modes of this axis and the earlier ones applied.
  std::string tap(const Term::Expression& reader, Term::Argument argument, const Offset& at, int axis) {
    if (axis < 0) {
      for (int i = 0; i <= last_; ++i) argument.offset.at(i) += at.at(i);
      return value(argument.term, argument.offset);
    }
    std::string name = tap(reader, argument, at, axis - 1);
    const int distance = argument.offset.at(axis);
    const Mode mode = reader.modes.at(axis).at(distance < 0 ? 0 : 1);
    const Index length = program_.shape[axis];
    for (int inward = 0; inward < std::abs(distance) && mode != Mode::wrap && mode != Mode::keep; ++inward) {
      const Index own = distance < 0 ? inward : length - 1 - inward;
      if (!may_have(axis, at, own)) continue;
      has_slide_edges_ = has_slide_edges_ || axis == layout_.slide_axis;
      const Index source = extended_index(own + distance, length, mode);
      argument.offset.at(axis) = static_cast<int>(source - own);
      const std::string other = source < 0 ? value(argument.beyond, {}) : tap(reader, argument, at, axis - 1);
      const std::string edge = distance < 0 ? joined(inward) : joined("grid.lengths[", axis, "] - ", inward + 1);
      name = let(step_, cuda_name_of(program_.terms[argument.term].dtype),
                 joined(axis == layout_.slide_axis ? "near_edge && " : "", index(axis, at), " == ", edge, " ? ", other,
                        " : ", name));
    }
    return name;
  }

  const Program& program_;
  const Layout& layout_;
  std::span<const Use> uses_;
  bool reads_table_;
  int last_;
  std::vector<bool> varies_;  ///< from element to element
  std::vector<int> uniform_number_;
  int uniforms_ = 0;
  std::map<std::pair<int, Offset>, std::string> values_;
  std::map<std::string, std::string> names_;
  int count_ = 0;
  bool has_table_ = false;
  bool has_slide_edges_ = false;

  // The parts of the kernel, in their order.
  std::string setup_;
  std::vector<Load> loads_;
  std::string prefetches_;
  std::string step_;
  std::string results_;
  std::map<int, std::string> shifts_;  ///< of the values that are kept from step to step, the oldest first
  std::string ending_;
};

}  // namespace

std::string cuda_source(const Program& program, const Layout& layout, std::span<const Use> uses, bool reads_table) {
  return Writer(program, layout, uses, reads_table).source();
}

}  // namespace slabflow::fusion
