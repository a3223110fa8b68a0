// Builds a Tree from yaml-cpp's events. Its own node type would accept repeated keys and expand aliases without limit.
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <map>
#include <set>
#include <sstream>

#include "core/base/text.hpp"
#include "core/job/tree.hpp"

namespace slabflow {
namespace {

constexpr size_t deepest_nesting = 64;
constexpr size_t most_values = 200'000;
constexpr size_t most_text_bytes = 16 << 20;

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string file, const std::vector<std::string>& lines) : file_(std::move(file)), lines_(lines) {}
  Tree take() { return std::move(root_); }
  Location locate(const YAML::Mark& mark) const { return {file_, mark.line + 1, mark.column + 1}; }

  /// Where a quote began that ran over a line end, which is the likely cause of any error after it.
  const std::optional<Location>& long_quote() const { return long_quote_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (started_)
      refuse(locate(mark),
             "a job must be one YAML document, but a second one starts here; look for a stray '---' or a wrong "
             "indentation");
    started_ = true;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Tree tree;
    tree.where = locate(mark);
    spend(tree, 0);
    finish(std::move(tree), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Tree tree = Tree::of_text(text, locate(mark));
    tree.quoted = tag == "!";
    if (tag.starts_with('!') && !tree.quoted)
      refuse(tree.where,
             "'{}' begins with '!', which has a special meaning in YAML; put a text in quotes, and in a formula write "
             "'not' in place of '!'",
             tag);
    if (tree.quoted) note_quote(tree.where);
    if (!tree.quoted && in_braces() && std::ranges::count(text, '(') > std::ranges::count(text, ')'))
      refuse(tree.where,
             "'{}' is cut at a comma, since a comma inside {{...}} or [...] starts the next entry; put the whole value "
             "in quotes",
             text);
    spend(tree, 0);
    finish(std::move(tree), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      refuse(locate(mark),
             "this YAML alias (*name) is inside the value that it refers to, so it would repeat for ever");
    spend(found->second, open_.size());
    finish(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    begin(Tree::Kind::list, mark, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    begin(Tree::Kind::map, mark, anchor, style);
  }
  void OnSequenceEnd() override { end(); }
  void OnMapEnd() override { end(); }

 private:
  struct Open {
    Tree tree;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool in_braces = false;
    std::optional<Tree> key;
    std::set<std::string> keys;
    std::vector<Tree> merged;
  };

  /// Counts a value and all inside it against the limits.
  void spend(const Tree& tree, size_t depth) {
    if (depth > deepest_nesting)
      refuse(tree.where, "lists and maps are nested more than {} deep here, which is the limit", deepest_nesting);
    text_bytes_ += tree.text.size() + tree.key.size();
    if (++values_ > most_values || text_bytes_ > most_text_bytes) {
      refuse(tree.where,
             "the job is too large: with its YAML aliases expanded, it has more than {} values or {} of text",
             most_values, describe_bytes(most_text_bytes));
    }
    for (const Tree& item : tree.items) spend(item, depth + 1);
  }

  bool in_braces() const { return !open_.empty() && open_.back().in_braces; }

  /// yaml-cpp lets a quote that never closes swallow the rest of the file, line breaks and all.
  void note_quote(const Location& where) {
    const size_t line = where.line - 1;
    const size_t column = where.column - 1;
    if (line >= lines_.size() || column >= lines_[line].size()) return;
    const char quote = lines_[line][column];
    if ((quote != '"' && quote != '\'') || lines_[line].find(quote, column + 1) != std::string::npos) return;
    long_quote_ = where;
    const auto closes = [&](const std::string& later) { return later.find(quote) != std::string::npos; };
    if (std::none_of(lines_.begin() + where.line, lines_.end(), closes)) refuse(where, "this quote is never closed");
  }

  void begin(Tree::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    Open& open = open_.emplace_back();
    open.in_braces = style == YAML::EmitterStyle::Flow;
    open.tree.kind = kind;
    open.tree.where = locate(mark);
    open.anchor = anchor;
    spend(open.tree, open_.size());
  }

  void end() {
    Open open = std::move(open_.back());
    open_.pop_back();
    for (Tree& entry : open.merged) {
      if (open.keys.insert(entry.key).second) open.tree.items.push_back(std::move(entry));
    }
    finish(std::move(open.tree), open.anchor);
  }

  void finish(Tree tree, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = tree;
    if (open_.empty()) {
      root_ = std::move(tree);
    } else if (open_.back().tree.is_list()) {
      open_.back().tree.items.push_back(std::move(tree));
    } else if (!open_.back().key) {
      if (in_braces() && !tree.is_text())
        refuse(open_.back().tree.where,
               "a value in this {{...}} holds a comma, a colon or brackets, which YAML reads as punctuation; put that "
               "value in quotes");
      tree.as_text("a name before the colon");
      open_.back().key = std::move(tree);
    } else {
      add_entry(open_.back(), std::move(tree));
    }
  }

  static void add_entry(Open& map, Tree value) {
    const Tree key = *std::exchange(map.key, std::nullopt);
    if (key.text == "<<" && !key.quoted) {
      for (const Tree* other : value.as_list()) {
        const std::vector<Tree>& entries = other->as_map("what '<<' merges");
        map.merged.insert(map.merged.end(), entries.begin(), entries.end());
      }
      return;
    }
    if (!map.keys.insert(key.text).second) {
      refuse(key.where, "'{}' is given twice; the first is on line {}", key.text,
             map.tree.find(key.text)->key_where.line);
    }
    if (value.kind == Tree::Kind::empty) value.where = key.where;
    value.key = key.text;
    value.key_where = key.where;
    map.tree.items.push_back(std::move(value));
  }

  std::string file_;
  const std::vector<std::string>& lines_;
  std::optional<Location> long_quote_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Tree> anchors_;
  Tree root_;
  size_t values_ = 0;
  size_t text_bytes_ = 0;
  bool started_ = false;
};

/// yaml-cpp's message, or the likely cause where that message would mislead.
std::string explain(const YAML::Exception& error, const std::vector<std::string>& lines) {
  const std::string line = error.mark.line >= 0 && error.mark.line < std::ssize(lines) ? lines[error.mark.line] : "";
  const size_t brace = line.find_first_of("{[");
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string::npos) {
    return "this line is indented with a tab; use spaces";
  }
  for (const int near : {error.mark.line - 1, error.mark.line}) {
    if (near >= 0 && near < std::ssize(lines) && lines[near].find(":\u00a0") != std::string::npos)
      return fmt::format(
          "line {} has a no-break space after a colon, as text copied from a web page may; type an ordinary space "
          "there",
          near + 1);
  }
  if (brace != std::string::npos && line.find("${", brace) != std::string::npos) {
    return "YAML cannot read a bare ${...} inside {...} or [...]; put that value in quotes";
  }
  return "this is not valid YAML: " + error.msg + "; if a value holds a colon, a comma or brackets, put it in quotes";
}

/// Turns every line end into LF. Refuses characters that yaml-cpp would take for the end of the text, or for a part of
/// a name.
std::string plain_lines(const std::string& text, const std::string& file) {
  std::string plain;
  Location where{file, 1, 1};
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.compare(i, 2, "\r\n") == 0) continue;
    if (text[i] == '\0' || text[i] == '\x04')
      refuse(where, "a job file must be text, but this one holds the byte {}", static_cast<int>(text[i]));
    if (text.compare(i, 2, "\u00a0") == 0 && plain.find_last_not_of(' ') + 1 + where.column - 1 == plain.size())
      refuse(where, "this line is indented with a no-break space; use plain spaces");
    plain += text[i] == '\r' ? '\n' : text[i];
    where.column = plain.back() == '\n' ? 1 : where.column + 1;
    where.line += plain.back() == '\n' ? 1 : 0;
  }
  return plain;
}

}  // namespace

Tree parse_yaml(const std::string& text, const std::string& file) {
  const std::string plain = plain_lines(text, file);
  const std::vector<std::string> lines = split(plain, '\n');
  TreeBuilder builder(file, lines);
  try {
    std::istringstream stream(plain);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (builder.long_quote())
      refuse(*builder.long_quote(), "this quote is not closed on its line, and what follows is not valid YAML");
    throw UserError(builder.locate(error.mark), explain(error, lines));
  }
  Tree root = builder.take();
  if (root.where.file.empty()) root.where.file = file;
  return root;
}

}  // namespace slabflow
