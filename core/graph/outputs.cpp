// The outputs of a job: what each file holds, and how.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"
#include "core/job/keys.hpp"

namespace slabflow {
namespace {

constexpr int default_gzip_level = 2;
constexpr int default_zstd_level = 3;

/// Whether other programs would put a number into this name, as in `s_%04d.tif`, `s_{index}.tif` or `s_####.tif`.
bool looks_numbered(const std::string& name) {
  const size_t percent = name.find('%');
  const size_t letter = percent == std::string::npos ? percent : name.find_first_not_of("0123456789.", percent + 1);
  return (letter != std::string::npos && (name[letter] == 'd' || name[letter] == 'i')) ||
         name.find('}', name.find('{')) != std::string::npos || name.find('*') != std::string::npos ||
         name.find("##") != std::string::npos;
}

std::vector<CopiedObject> read_copies(const Tree& tree) {
  std::vector<const Tree*> items = tree.as_list();
  if (tree.is_map()) items.clear();
  for (size_t i = 0; tree.is_map() && i < tree.items.size(); ++i) items.push_back(&tree.items[i]);
  std::vector<CopiedObject> copies;
  for (const Tree* item : items) {
    const InputAddress from = split_address(item->as_text("FILE:/PATH"));
    if (from.dataset.empty()) refuse(item->where, "name what to copy from {0}, as in {0}:/exchange/theta", from.file);
    const std::string& to = tree.is_map() ? item->key : from.dataset;
    copies.push_back({from, to.starts_with('/') ? to : "/" + to});
  }
  return copies;
}

/// Numbers stay numbers unless they are in quotes.
std::variant<std::string, HostArray> read_attribute(const Tree& tree) {
  if (tree.is_text() && tree.is_list()) return tree.text;
  std::vector<HostArray> numbers;
  for (const Tree* item : tree.as_list()) {
    const std::optional<HostArray> number = parse_number(item->as_text("text, a number or a list of numbers"));
    if (!tree.is_list() && (!number || tree.quoted)) return tree.text;
    if (!number) refuse(item->where, "a list in an attribute holds numbers, not '{}'", item->text);
    numbers.push_back(*number);
  }
  if (!tree.is_list()) return numbers[0];
  const bool whole = std::ranges::count(numbers, SLABFLOW_INT64, &HostArray::dtype) == std::ssize(numbers);
  HostArray list(whole ? SLABFLOW_INT64 : SLABFLOW_FLOAT64, {std::ssize(numbers)});
  for (size_t i = 0; i < numbers.size(); ++i) list.words()[i] = numbers[i].converted(list.dtype()).words()[0];
  return list;
}

std::vector<SavedAttribute> read_attributes(const Tree& objects) {
  std::vector<SavedAttribute> attributes;
  for (const Tree& object : objects.as_map("the attributes of each array")) {
    if (!object.is_map())
      refuse(object.where, "attributes stand under the array that they belong to, as in smooth: {{units: K}}");
    for (const Tree& attribute : object.items) {
      object.refuse_if_cut(attribute);
      attributes.push_back(
          {object.key.starts_with('/') ? object.key : path_of(object.key), attribute.key, read_attribute(attribute)});
    }
  }
  return attributes;
}

}  // namespace

void GraphBuilder::build_output(const Tree& entry) {
  Output output;
  output.spec.path = entry.key;
  output.spec.where = entry.key_where;
  if (!output.spec.path.has_filename())
    refuse(entry.key_where, "the output '{}' must be the name of a file", entry.key);
  if (entry.key.starts_with("~/") || entry.key.starts_with("$HOME/"))
    refuse(entry.key_where, "'{}' would make a folder of that very name; your home is ${{env.HOME}}", entry.key);
  if (entry.is_map()) read_output_options(entry, output.spec);
  const Tree& names = entry.is_map() ? entry.require("save", "an output") : entry;
  if (names.kind == Tree::Kind::empty || names.as_list().empty()) {
    refuse(entry.key_where, "the output '{}' names nothing to save", entry.key);
  }
  for (const Tree* name : names.as_list()) save(*name, output.spec);
  at_location(entry.key_where, [&] { context_.formats.lay_out(output.spec); });
  if (looks_numbered(output.spec.path.filename()))
    output.spec.warnings.emplace_back("this is one file of that very name, and no series of numbered files");
  for (const std::string& warning : output.spec.warnings)
    remark(Remark::Kind::warning, entry.key_where, entry.key + ": " + warning);
  for (SavedArray& array : output.spec.arrays) {
    NodeId id = node_named(array.name, entry.key_where);
    if (!array.selection.empty()) {
      const bool is_open = graph_[id].domain.is_open();
      id = sliced(id, Tree::of_text(array.selection, entry.key_where));
      // The selection changes with the lengths that are found. In a domain of its own it keeps a pass of its own.
      if (is_open) graph_.nodes[id].domain.resized_by = Coords::filled(graph_[id].domain.axes(), id);
    }
    array.dtype = graph_[id].dtype;
    array.shape = graph_[id].domain.shape;
    output.nodes.push_back(id);
  }
  graph_.outputs.push_back(std::move(output));
}

void GraphBuilder::build_delivery(const std::string& name) {
  const Location where{fmt::format("the bound output '{}'", name)};
  const NodeId id = node_named(name, where);
  if (graph_[id].domain.axes() == 0) refuse(where, "it is a scalar, which is asked for after the run and not bound");
  graph_.delivered.push_back({name, graph_[id].is_streamed() ? id : sliced(id, Tree::of_text("...", where))});
}

void GraphBuilder::read_output_options(const Tree& entry, OutputSpec& spec) {
  entry.allow_only(keys::output, "output key");
  for (const Tree& option : entry.items) {
    if (option.key != "save") spec.options.push_back(option.key);
  }
  if (const Tree* colormap = entry.find("colormap"))
    spec.gray = colormap->as_choice("colormap", {"color", "gray"}) == 1;
  if (const Tree* spacing = entry.find("spacing")) {
    const slabflow_option option{
        sizeof(option), "spacing", SLABFLOW_OPTION_REAL, SLABFLOW_OPTION_LIST, nullptr, 1e-300, 1e300, nullptr, ""};
    spec.spacing = read_option(option, spacing, 0).numbers;
  }
  if (const Tree* compression = entry.find("compression")) {
    const size_t method = compression->as_choice("compression", {"none", "gzip", "zstd"});
    spec.compression = {static_cast<Compression::Method>(method),
                        std::array{0, default_gzip_level, default_zstd_level}.at(method)};
  }
  if (const Tree* level = entry.find("level")) {
    if (spec.compression.method == Compression::none)
      refuse(level->key_where, "'level' needs 'compression: gzip' or zstd");
    spec.compression.level =
        static_cast<int>(read_integer(*level, "level", 1, spec.compression.method == Compression::gzip ? 9 : 22));
  }
  if (const Tree* copies = entry.find("copy")) spec.copies = read_copies(*copies);
  if (const Tree* objects = entry.find("attributes")) spec.attributes = read_attributes(*objects);
  if (const Tree* chunks = entry.find("chunks")) spec.chunks = read_shape(*chunks, "chunks", 1);
  if (const Tree* method = entry.find("write")) {
    spec.method = static_cast<WriteMethod>(method->as_choice("way to write", {"auto", "direct", "mpi-io"}));
  }
}

void GraphBuilder::save(const Tree& name, OutputSpec& spec) {
  const std::string& text = name.as_text("a name");
  std::vector<NamedNode> saved;
  if (!is_identifier(text) || results_of(text, name.where)[0].name.empty()) {
    saved.push_back({text, node_named(name)});
  } else {
    const Results& results = results_of(text, name.where);
    // The results of a reduction or a loop come after it. Those of a kernel are kernels themselves.
    const Node& first = graph_[results[0].node];
    const Node& maker = first.kind == NodeKind::gather
                            ? graph_[first.arrays[0].node]
                            : (first.kind == NodeKind::kernel ? first : graph_[first.after.at(0)]);
    const bool has_table = maker.invocation && maker.invocation->prepared.signature.pattern == SLABFLOW_TILES;
    if (std::ranges::count(spec.steps, text, &SavedStep::name) == 0)
      spec.steps.push_back({text, maker.invocation ? maker.invocation->name : "iterate", maker.domain.shape,
                            maker.tile_edge, has_table});
    for (const NamedNode& result : results) {
      // Arrays that a tiled operation makes only on demand are saved only by their own names.
      if (!has_table || graph_[result.node].kind != NodeKind::kernel)
        saved.push_back({text + "." + result.name, result.node});
    }
  }
  for (const NamedNode& one : saved) {
    if (std::ranges::count(spec.arrays, one.name, &SavedArray::name) > 0) continue;
    const Domain& domain = graph_[one.node].domain;
    spec.arrays.push_back({one.name, graph_[one.node].dtype, domain.shape});
    if (domain.is_open()) spec.arrays.back().bound = domain.bound;
  }
}

}  // namespace slabflow
