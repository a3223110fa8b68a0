#pragma once

#include <variant>

namespace slabflow {

/// A variant that is asked about its alternatives by their types.
template <class... Alternatives>
struct OneOf : std::variant<Alternatives...> {
  using std::variant<Alternatives...>::variant;

  /// Whether it is any of these.
  template <class... Some>
  bool is() const {
    return (std::holds_alternative<Some>(*this) || ...);
  }
  template <class One>
  const One& as() const {
    return std::get<One>(*this);
  }
  template <class One>
  One& as() {
    return std::get<One>(*this);
  }
  /// Gives the alternative of this type, or null if the variant holds another.
  template <class One>
  const One* find() const {
    return std::get_if<One>(this);
  }
};

}  // namespace slabflow
