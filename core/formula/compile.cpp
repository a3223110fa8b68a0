#include "core/formula/compile.hpp"

#include <limits>
#include <map>
#include <numbers>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/formula/complex.hpp"

namespace slabflow::formula {
namespace {

enum class Family { real, rounding, special, complex, resolved };

constexpr std::array other_reductions{"median", "percentile", "norm", "dot", "argmin", "argmax"};

struct Function {
  Family family;
  size_t operands;
  Op op = Op::constant;
};

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> table = [] {
    std::map<std::string, Function> all{{"atan2", {Family::real, 2, Op::atan2}},
                                        {"hypot", {Family::real, 2, Op::hypot}},
                                        {"round", {Family::rounding, 1, Op::rint}},
                                        {"abs", {Family::special, 1}},
                                        {"minimum", {Family::special, 2, Op::lesser}},
                                        {"maximum", {Family::special, 2, Op::greater}},
                                        {"clip", {Family::special, 3}},
                                        {"where", {Family::special, 3}},
                                        {"isnan", {Family::special, 1}},
                                        {"isfinite", {Family::special, 1}},
                                        {"index", {Family::special, 1}},
                                        {"random", {Family::special, 1}},
                                        {"fftfreq", {Family::special, 2}},
                                        {"complex", {Family::special, 2}},
                                        {"coordinate", {Family::resolved, 2}},
                                        {"size", {Family::resolved, 2}}};
    for (const Op op : {Op::sqrt, Op::exp, Op::log, Op::log2, Op::log10, Op::sin, Op::cos, Op::tan, Op::asin, Op::acos,
                        Op::atan, Op::tanh}) {
      all[function_name(op)] = {Family::real, 1, op};
    }
    for (const Op op : {Op::floor, Op::ceil, Op::trunc}) all[function_name(op)] = {Family::rounding, 1, op};
    for (const char* name : {"real", "imag", "conj", "angle"}) all[name] = {Family::complex, 1};
    for (const char* name : {"sum", "mean", "var", "std", "min", "max"}) all[name] = {Family::resolved, 1};
    return all;
  }();
  return table;
}

std::optional<HostArray> named_constant(const std::string& name) {
  if (name == "pi") return HostArray::scalar(std::numbers::pi);
  if (name == "nan") return HostArray::scalar(quiet_nan<double>());
  if (name == "inf") return HostArray::scalar(std::numeric_limits<double>::infinity());
  if (name == "true" || name == "false") return HostArray::scalar(name == "true");
  return std::nullopt;
}

class Compiler {
 public:
  Compiler(const Resolver& resolve, bool in_float64) : resolve_(resolve), in_float64_(in_float64) {}

  Compiled run(const Expression& expression, std::optional<DType> dtype) {
    Value result = visit(expression);
    if (dtype) result = build_.converted(result, *dtype);
    return {build_.finish(result), result.type};
  }

 private:
  Value visit(const Expression& expression) {
    switch (expression.kind) {
      case Expression::Kind::number: return build_.constant(expression.number, true);
      case Expression::Kind::name:
        if (const auto constant = named_constant(expression.word)) return build_.constant(*constant, true);
        return resolved(expression);
      case Expression::Kind::unary: return unary(expression.word, visit(expression.operands[0]));
      case Expression::Kind::binary: return binary(expression.word, visit_operands(expression));
      case Expression::Kind::comparison: return chain(expression.comparisons, visit_operands(expression));
      default: return call(expression);
    }
  }

  std::vector<Value> visit_operands(const Expression& expression) {
    std::vector<Value> values;
    values.reserve(expression.operands.size());
    for (const Expression& operand : expression.operands) values.push_back(visit(operand));
    return values;
  }

  Value resolved(const Expression& expression) {
    Symbol symbol = resolve_(expression);
    if (symbol.kind == Symbol::Kind::constant) return build_.constant(symbol.constant, false);
    if (symbol.kind == Symbol::Kind::scalar) return build_.scalar(symbol.id, symbol.type.dtype);
    if (in_float64_) symbol.type.real = SLABFLOW_FLOAT64;
    Value array = build_.array(symbol.id, symbol.type);
    if (!in_float64_ || symbol.type.dtype == SLABFLOW_BOOL) return array;
    return build_.converted(array, is_complex(symbol.type.dtype) ? SLABFLOW_COMPLEX128 : SLABFLOW_FLOAT64);
  }

  Value literal(double number) { return build_.constant(HostArray::scalar(number), true); }

  /// For bools, `and` is the lesser and `or` the greater.
  Value logic(Op op, const Value& a, const Value& b) {
    return build_.extreme(std::array{op}, std::array{build_.truth(a), build_.truth(b)});
  }

  Value unary(const std::string& word, const Value& a) {
    if (has_complex({&a, 1})) return apply_to_complex(build_, word, {&a, 1});
    if (word == "not") return build_.compare(Op::equal, a, literal(0));
    return word == "-" ? build_.sign_change(Op::negate, a) : a;
  }

  Value binary(const std::string& word, const std::vector<Value>& v) {
    static const std::map<std::string, Op> exact{
        {"+", Op::add}, {"-", Op::subtract}, {"*", Op::multiply}, {"//", Op::floor_divide}, {"%", Op::modulo}};
    if (has_complex(v)) return apply_to_complex(build_, word, v);
    if (word == "/") return build_.real_function(Op::divide, v);
    if (word == "**") return build_.power(v[0], v[1]);
    if (word == "and" || word == "or") return logic(word == "and" ? Op::lesser : Op::greater, v[0], v[1]);
    return build_.arithmetic(exact.at(word), v[0], v[1]);
  }

  Value chain(const std::vector<std::string>& words, const std::vector<Value>& v) {
    static const std::map<std::string, Op> ops{{"<", Op::less},        {">", Op::less},   {"<=", Op::less_equal},
                                               {">=", Op::less_equal}, {"==", Op::equal}, {"!=", Op::not_equal}};
    Value all;
    for (size_t i = 0; i < words.size(); ++i) {
      const size_t flip = words[i][0] == '>' ? 1 : 0;
      const std::span pair(&v[i], 2);
      const Value one = has_complex(pair) ? apply_to_complex(build_, words[i], pair)
                                          : build_.compare(ops.at(words[i]), v[i + flip], v[i + 1 - flip]);
      all = i == 0 ? one : logic(Op::lesser, all, one);
    }
    return all;
  }

  Value call(const Expression& expression) {
    const std::string& name = expression.word;
    const auto found = functions().find(name);
    if (found == functions().end()) {
      if (std::ranges::count(other_reductions, name) > 0)
        refuse({}, "'{0}' cannot be called inside a formula; give it a step of its own, with op: {0}", name);
      std::vector<std::string> names;
      for (const auto& entry : functions()) names.push_back(entry.first);
      refuse({}, "{}; an operation, such as a filter, needs a step of its own with 'op'",
             unknown_name("function", name, names));
    }
    const Function& function = found->second;
    const size_t given = expression.operands.size();
    if (!expression.keywords.empty() && (function.family != Family::resolved || function.operands == 2))
      refuse({}, "{}() takes no keyword argument '{}='; to test for equality, write ==", name,
             expression.keywords.begin()->first);
    if (name == "index" && given == 0) return build_.index(flat_index);
    if (given != function.operands) {
      const bool elementwise = given == 2 && (name == "min" || name == "max");
      refuse({}, "{}() takes {}, not {}{}", name, counted(static_cast<Index>(function.operands), "argument"), given,
             elementwise ? "; to compare element by element, use " + name + "imum(a, b)" : "");
    }
    if (function.family == Family::resolved) return resolved(expression);
    const std::vector<Value> v = visit_operands(expression);
    if (function.family == Family::complex || has_complex(name == "where" ? std::span(v).first(1) : std::span(v)))
      return apply_to_complex(build_, name, v);
    if (function.family == Family::real) return build_.real_function(function.op, v);
    if (function.family == Family::rounding) return build_.rounding(function.op, v[0]);
    return special(name, function.op, v);
  }

  /// The upper half of the indices stands for negative frequencies.
  Value frequency(const Value& index, const Value& length) {
    const Value is_lower = build_.compare(Op::less, build_.arithmetic(Op::add, index, index), length);
    const Value cycles = build_.where(is_lower, index, build_.arithmetic(Op::subtract, index, length));
    return build_.arithmetic(Op::multiply, cycles, build_.real_function(Op::divide, std::array{literal(1), length}));
  }

  Value special(const std::string& name, Op op, const std::vector<Value>& v) {
    if (name == "abs") return build_.sign_change(Op::absolute, v[0]);
    if (name == "clip") return build_.extreme(std::array{Op::greater, Op::lesser}, v);
    if (name == "where") return build_.where(v[0], v[1], v[2]);
    if (name == "complex") return build_.complex(v[0], v[1]);
    if (name == "fftfreq") return frequency(v[0], v[1]);
    if (name == "isnan") return build_.compare(Op::not_equal, v[0], v[0]);
    if (name == "isfinite") {
      if (!is_real(v[0].type.dtype)) return build_.compare(Op::equal, v[0], v[0]);
      return build_.compare(Op::less, build_.sign_change(Op::absolute, v[0]), literal(HUGE_VAL));
    }
    if (name == "index") {
      if (!v[0].constant || is_real(v[0].type.dtype) || std::abs(v[0].constant->exact()) > max_axes) {
        refuse({}, "the argument of index() must be an axis: its number, its name, or a param that holds its number");
      }
      return build_.index(v[0].constant->get<Index>());
    }
    if (name == "random") {
      if (is_real(v[0].type.dtype)) refuse({}, "the seed of random() must be a whole number");
      return build_.random(v[0], in_float64_ ? SLABFLOW_FLOAT64 : SLABFLOW_FLOAT32);
    }
    return build_.extreme(std::array{op}, v);
  }

  const Resolver& resolve_;
  bool in_float64_;
  Builder build_;
};

}  // namespace

Compiled compile(const Expression& expression, const Resolver& resolve, std::optional<DType> dtype) {
  return Compiler(resolve, asks_for_float64(dtype)).run(expression, dtype);
}

std::map<std::string, size_t> elementwise_functions() {
  std::map<std::string, size_t> operands;
  for (const auto& [name, function] : functions()) {
    if (function.family != Family::resolved && name != "index" && name != "random") operands[name] = function.operands;
  }
  return operands;
}

bool is_resolved_call(const Expression& expression) {
  const auto found = functions().find(expression.word);
  return expression.kind == Expression::Kind::call && found != functions().end() &&
         found->second.family == Family::resolved;
}

}  // namespace slabflow::formula
