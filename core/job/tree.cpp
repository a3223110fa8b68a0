#include "core/job/tree.hpp"

#include <algorithm>

#include "core/base/hash.hpp"
#include "core/base/text.hpp"

namespace slabflow {
namespace {

const char* describe(Tree::Kind kind) {
  switch (kind) {
    case Tree::Kind::empty: return "nothing";
    case Tree::Kind::text: return "a single value";
    case Tree::Kind::list: return "a list";
    default: return "a map of 'name: value' pairs";
  }
}

}  // namespace

Tree Tree::of_text(std::string text, Location where) {
  Tree tree;
  tree.kind = Kind::text;
  tree.text = std::move(text);
  tree.where = std::move(where);
  return tree;
}

const std::string& Tree::as_text(std::string_view what) const {
  if (!is_text()) refuse(where, "expected {}, but found {}", what, describe(kind));
  return text;
}

bool Tree::as_flag() const {
  const std::string& word = as_text("true or false");
  if (word == "true" || word == "True" || word == "TRUE") return true;
  if (word == "false" || word == "False" || word == "FALSE") return false;
  refuse(where, "expected true or false, but found '{}'", word);
}

size_t Tree::as_choice(const char* what, const std::vector<std::string>& words) const {
  return at_location(where, [&] { return position_among(words, as_text("a word"), what); });
}

const std::vector<Tree>& Tree::as_map(std::string_view what) const {
  if (!is_map() && kind != Kind::empty) {
    refuse(where, "expected {} as lines of 'name: value', but found {}", what, describe(kind));
  }
  return items;
}

std::vector<const Tree*> Tree::as_list() const {
  if (!is_list()) return {this};
  std::vector<const Tree*> list;
  list.reserve(items.size());
  for (const Tree& item : items) list.push_back(&item);
  return list;
}

const Tree* Tree::find(std::string_view name) const {
  if (!is_map()) return nullptr;
  const auto found = std::ranges::find(items, name, &Tree::key);
  return found == items.end() ? nullptr : &*found;
}

const Tree& Tree::require(std::string_view name, std::string_view owner) const {
  const Tree* found = find(name);
  if (found == nullptr) refuse(where, "{} needs '{}', which is missing", owner, name);
  return *found;
}

void Tree::refuse_if_cut(const Tree& entry) const {
  const Tree* before = &entry == items.data() ? nullptr : &entry - 1;
  if (before != nullptr && entry.kind == Kind::empty && before->is_text() && before->where.line == entry.key_where.line)
    refuse(before->where,
           "the value of '{}' is cut at a comma, since a comma inside {{...}} starts the next entry; put the whole "
           "value in quotes",
           before->key);
}

void Tree::allow_only(const std::vector<std::string>& names, std::string_view what) const {
  for (const Tree& entry : items) {
    if (std::ranges::find(names, entry.key) != names.end()) continue;
    refuse_if_cut(entry);
    throw UserError(entry.key_where, unknown_name(what, entry.key, names));
  }
}

std::string Tree::spelt() const {
  if (is_text()) return text;
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Tree& item : items) texts.push_back(item.spelt());
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

uint64_t Tree::hash(uint64_t seed) const {
  seed = hash_of(text, hash_of(key, seed + items.size()));
  for (const Tree& item : items) seed = item.hash(seed);
  return seed;
}

void Tree::collect_words(std::set<std::string>& words) const {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  for (auto end = text.begin(); end != text.end();) {
    const auto first = std::find_if(end, text.end(), is_letter);
    end = std::find_if_not(first, text.end(), is_letter);
    words.emplace(first, end);
  }
  for (const Tree& item : items) item.collect_words(words);
}

}  // namespace slabflow
