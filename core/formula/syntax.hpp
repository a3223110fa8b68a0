#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/host_array.hpp"

namespace slabflow::formula {

struct Expression {
  enum class Kind { number, name, unary, binary, comparison, call };
  Kind kind = Kind::number;
  std::string word{};  ///< the name, the function or the operator
  HostArray number{};
  std::vector<Expression> operands{};
  std::vector<std::string> comparisons{};  ///< between neighbouring operands of a chain
  int depth = 1;
  /// The arguments of a call that are given as `name=value`: a word, or several in brackets.
  std::map<std::string, std::vector<std::string>> keywords{};

  /// The same text for expressions that differ only in spacing and parentheses.
  std::string canonical() const;
};

/// Throws UserError, without a place.
Expression parse(std::string_view text);

}  // namespace slabflow::formula
