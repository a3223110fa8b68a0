#include "core/formula/syntax.hpp"

#include <cctype>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::formula {
namespace {

using Kind = Expression::Kind;
constexpr int deepest_formula = 200;

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.'; }

/// Recursive descent over Python's precedence.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { advance(); }

  Expression whole() {
    if (token_.empty()) refuse({}, "the formula is empty");
    Expression expression = disjunction();
    if (!token_.empty()) unexpected("an operator");
    return expression;
  }

 private:
  void advance() {
    start_ = std::min(text_.find_first_not_of(" \t\r\n", start_ + token_.size()), text_.size());
    const std::string_view rest = text_.substr(start_);
    size_t length = 0;
    const auto is_exponent_sign = [&] {
      const bool in_number = std::isdigit(static_cast<unsigned char>(rest[0])) != 0 || rest[0] == '.';
      return in_number && (rest[length] == '+' || rest[length] == '-') && (rest[length - 1] | ' ') == 'e';
    };
    while (length < rest.size() && (is_word_character(rest[length]) || (length > 0 && is_exponent_sign()))) ++length;
    if (length == 0 && !rest.empty()) {
      length = 1;
      for (const char* pair : {"**", "//", "<=", ">=", "==", "!="}) length += rest.starts_with(pair) ? 1 : 0;
      while (length < rest.size() && (rest[length] & 0xc0) == 0x80) ++length;  // the rest of a UTF-8 character
    }
    token_ = rest.substr(0, length);
  }

  /// Takes the token if it is one of `words`.
  std::optional<std::string> accept(std::initializer_list<std::string_view> words) {
    if (std::ranges::find(words, token_) == words.end()) return std::nullopt;
    std::string word(token_);
    advance();
    return word;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (token_.empty()) refuse({}, "the formula '{}' ends where {} should follow", text_.substr(0, 200), wanted);
    const char* hint = "";
    if (token_ == "^") hint = "; a power is written **";
    if (token_ == "&" || token_ == "|" || token_ == "!" || token_ == "~")
      hint = "; for logic, write the words and, or, not";
    if (token_ == "=") hint = "; equality is written ==";
    if (token_ == "[") hint = "; slice with 'select' on the input, or in a step with op: select";
    refuse({}, "expected {} at character {} of the formula, but found '{}'{}", wanted, start_ + 1, token_, hint);
  }

  static void adopt(Expression& parent, Expression child) {
    parent.depth = std::max(parent.depth, child.depth + 1);
    if (parent.depth > deepest_formula) too_deep();
    parent.operands.push_back(std::move(child));
  }

  [[noreturn]] static void too_deep() {
    refuse({}, "the formula is more than {} operations deep; split it into several steps", deepest_formula);
  }

  template <class... Operands>
  static Expression node(Kind kind, std::string word, Operands... operands) {
    Expression expression;
    expression.kind = kind;
    expression.word = std::move(word);
    (adopt(expression, std::move(operands)), ...);
    return expression;
  }

  Expression nested(Expression (Parser::*rule)()) {
    if (++nesting_ > deepest_formula) too_deep();
    Expression expression = (this->*rule)();
    --nesting_;
    return expression;
  }

  Expression left_to_right(std::initializer_list<std::string_view> operators, Expression (Parser::*operand)()) {
    Expression left = (this->*operand)();
    while (const auto word = accept(operators)) left = node(Kind::binary, *word, std::move(left), (this->*operand)());
    return left;
  }

  Expression disjunction() { return left_to_right({"or"}, &Parser::conjunction); }
  Expression conjunction() { return left_to_right({"and"}, &Parser::negation); }
  Expression negation() { return accept({"not"}) ? node(Kind::unary, "not", nested(&Parser::negation)) : comparison(); }
  Expression sum() { return left_to_right({"+", "-"}, &Parser::product); }
  Expression product() { return left_to_right({"*", "/", "//", "%"}, &Parser::signed_power); }

  Expression comparison() {
    Expression chain = node(Kind::comparison, "", sum());
    while (const auto word = accept({"<", "<=", ">", ">=", "==", "!="})) {
      chain.comparisons.push_back(*word);
      adopt(chain, sum());
    }
    return chain.comparisons.empty() ? std::move(chain.operands[0]) : std::move(chain);
  }

  Expression signed_power() {
    if (const auto sign = accept({"-", "+"})) return node(Kind::unary, *sign, nested(&Parser::signed_power));
    Expression base = primary();
    return accept({"**"}) ? node(Kind::binary, "**", std::move(base), nested(&Parser::signed_power)) : std::move(base);
  }

  Expression primary() {
    if (accept({"("})) {
      Expression inner = nested(&Parser::disjunction);
      if (!accept({")"})) unexpected("')'");
      return inner;
    }
    if (token_.empty() || !is_word_character(token_[0]) || token_ == "and" || token_ == "or" || token_ == "not") {
      unexpected("a name or a number");
    }
    Expression expression = node(Kind::name, std::string(token_));
    advance();
    if (!is_identifier(expression.word.substr(0, 1))) {
      const std::optional<HostArray> number = parse_number(expression.word);
      if (!number) refuse({}, "'{}' is not a number that float64 can hold", expression.word);
      expression.kind = Kind::number;
      expression.number = *number;
    } else if (accept({"("})) {
      expression.kind = Kind::call;
      while (!accept({")"})) {
        if (!expression.operands.empty() && !accept({","})) unexpected("',' or ')'");
        Expression argument = nested(&Parser::disjunction);
        if (argument.kind != Kind::name || expression.operands.empty() || !accept({"="})) {
          adopt(expression, std::move(argument));
        } else if (!expression.keywords.emplace(argument.word, keyword_value()).second) {
          refuse({}, "{}() is given '{}' twice", expression.word, argument.word);
        }
      }
    }
    return expression;
  }

  std::string signed_word() {
    const std::string sign = accept({"-"}).value_or("");
    if (token_.empty() || !is_word_character(token_[0])) unexpected("a name or a number");
    const std::string word(token_);
    advance();
    return sign + word;
  }

  std::vector<std::string> keyword_value() {
    const std::optional<std::string> bracket = accept({"(", "["});
    if (!bracket) return {signed_word()};
    const std::string_view closing = *bracket == "(" ? ")" : "]";
    std::vector<std::string> words;
    while (!accept({closing})) {
      words.push_back(signed_word());
      if (token_ != closing && !accept({","})) unexpected(fmt::format("',' or '{}'", closing));
    }
    return words;
  }

  std::string_view text_;
  std::string_view token_;
  size_t start_ = 0;
  int nesting_ = 0;
};

}  // namespace

std::string Expression::canonical() const {
  if (kind == Kind::number || kind == Kind::name) return word;
  std::string text = word + fmt::format("{}(", fmt::join(comparisons, " "));
  for (const Expression& operand : operands) text += operand.canonical() + ",";
  for (const auto& [name, words] : keywords) text += fmt::format("{}=[{}],", name, fmt::join(words, ","));
  return text + ")";
}

Expression parse(std::string_view text) { return Parser(text).whole(); }

}  // namespace slabflow::formula
