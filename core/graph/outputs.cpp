// The outputs of a job: what each file holds, and how.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

constexpr int default_gzip_level = 4;

size_t read_word(const Tree& tree, const char* what, const std::vector<std::string>& words) {
  const auto found = std::ranges::find(words, tree.as_text("a word"));
  if (found == words.end()) throw UserError(tree.where, unknown_name(what, tree.text, words));
  return found - words.begin();
}

}  // namespace

void GraphBuilder::build_output(const Tree& entry) {
  Output output;
  output.spec.path = entry.key;
  output.where = entry.key_where;
  if (!output.spec.path.has_filename())
    refuse(entry.key_where, "the output '{}' must be the name of a file", entry.key);
  if (entry.is_map()) read_output_options(entry, output.spec);
  const Tree& names = entry.is_map() ? entry.require("save", "an output") : entry;
  if (names.kind == Tree::Kind::empty || names.as_list().empty()) {
    refuse(entry.key_where, "the output '{}' names nothing to save", entry.key);
  }
  for (const Tree* name : names.as_list()) save(*name, output);
  at_location(entry.key_where, [&] { context_.formats.lay_out(output.spec); });
  graph_.outputs.push_back(std::move(output));
}

void GraphBuilder::read_output_options(const Tree& entry, OutputSpec& spec) {
  entry.allow_only({"save", "compression", "level", "chunks", "write"}, "output key");
  if (const Tree* compression = entry.find("compression")) {
    spec.gzip_level = read_word(*compression, "compression", {"none", "gzip"}) == 0 ? 0 : default_gzip_level;
  }
  if (const Tree* level = entry.find("level")) {
    if (spec.gzip_level == 0) refuse(level->key_where, "'level' needs 'compression: gzip'");
    spec.gzip_level = static_cast<int>(read_integer(*level, "level", 1, 9));
  }
  if (const Tree* chunks = entry.find("chunks")) spec.chunks = read_shape(*chunks, "chunks", 1);
  if (const Tree* method = entry.find("write")) {
    spec.method = static_cast<WriteMethod>(read_word(*method, "way to write", {"auto", "direct", "mpi-io"}));
  }
}

void GraphBuilder::save(const Tree& name, Output& output) {
  const std::string& text = name.as_text("a name");
  std::vector<NamedNode> saved;
  if (!is_identifier(text) || results_of(text, name.where)[0].name.empty()) {
    saved.push_back({text, node_named(name)});
  } else {
    for (const NamedNode& result : results_of(text, name.where)) {
      // Arrays that a tiled operation makes only on demand are saved only by their own names.
      if (graph_[result.node].kind != NodeKind::kernel) saved.push_back({text + "." + result.name, result.node});
    }
  }
  for (const NamedNode& one : saved) {
    if (std::ranges::count(output.spec.arrays, one.name, &SavedArray::name) > 0) continue;
    output.spec.arrays.push_back({one.name, graph_[one.node].dtype, graph_[one.node].domain.shape});
    output.nodes.push_back(one.node);
  }
}

}  // namespace slabflow
