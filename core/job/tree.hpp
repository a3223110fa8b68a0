#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.hpp"

namespace slabflow {

/// A YAML value with its place. Scalars stay text, as typed. Accessors throw UserError naming `what` was expected.
struct Tree {
  enum class Kind { empty, text, list, map };
  Kind kind = Kind::empty;
  std::string text;
  std::vector<Tree> items;  ///< of a list, or the values of a map in their order
  Location where;
  bool quoted = false;
  std::string key;  ///< in the enclosing map
  Location key_where;

  static Tree of_text(std::string text, Location where);
  bool is_text() const { return kind == Kind::text; }
  /// A value such as `[0,1,1]` from the command line is text and a list at once, and serves as whichever is wanted.
  bool is_list() const { return kind == Kind::list || (is_text() && !items.empty()); }
  bool is_map() const { return kind == Kind::map; }

  const std::string& as_text(std::string_view what) const;
  bool as_flag() const;
  /// Gives the position of its text among `words`. Messages call the value a `what`.
  size_t as_choice(const char* what, const std::vector<std::string>& words) const;
  /// The entries of a map; an empty value has none.
  const std::vector<Tree>& as_map(std::string_view what) const;
  /// The items of a list, or else this one value.
  std::vector<const Tree*> as_list() const;

  const Tree* find(std::string_view name) const;
  const Tree& require(std::string_view name, std::string_view owner) const;
  /// Refuses an entry of this map that seems to be the rest of the value before it.
  void refuse_if_cut(const Tree& entry) const;
  void allow_only(const std::vector<std::string>& names, std::string_view what) const;

  /// Spells the value out: a text as it is, and a list in brackets.
  std::string spelt() const;
  /// Hashes the keys and values, but not their places in the file. Checkpoints store this hash.
  uint64_t hash(uint64_t seed) const;
  /// Adds each run of letters, digits and `_` in its values, and so every name that they may use.
  void collect_words(std::set<std::string>& words) const;
};

/// Parses one YAML document within the limits stated in docs/job-format.md. `file` names it in messages.
Tree parse_yaml(const std::string& text, const std::string& file);

}  // namespace slabflow
