// Inputs: files, generated arrays, and the arrays of a calling program.
#include "core/base/text.hpp"
#include "core/job/keys.hpp"
#include "core/load/loader.hpp"

namespace slabflow {
namespace {

Decoding read_decoding(const Tree& tree) {
  const std::array meanings{Decoding::cf, Decoding::none, Decoding::all};
  const Tree word = Tree::of_text(lower_case(tree.as_text("true, false or all")), tree.where);
  return meanings.at(word.as_choice("value of decode", {"true", "false", "all"}));
}

HostArray read_missing(const Tree& tree) {
  const std::optional<HostArray> number = parse_number(tree.as_text("a number"));
  if (tree.text == "inf" || tree.text == "-inf") return HostArray::scalar(tree.text == "inf" ? HUGE_VAL : -HUGE_VAL);
  if (!number) refuse(tree.where, "'missing' must be a number, not '{}'", tree.text);
  return *number;
}

}  // namespace

NodeId JobLoader::build_input(const Tree& entry) {
  if (const auto bound = job_.bound_inputs.find(entry.key); bound != job_.bound_inputs.end()) {
    BoundArray array = bound->second;
    array.annotation.axes.resize(array.shape.size());
    read_stated_axes(entry, array.annotation).apply_to(array.annotation);
    return graph_.bound_input(array);
  }
  if (!entry.is_text() && !entry.is_map())
    refuse(entry.key_where,
           "the input '{}' must name a file, as in scan.h5:/data, or be a map with 'file' or 'formula'", entry.key);
  if (entry.find("formula") == nullptr) return build_read(entry);
  entry.allow_only(keys::generated_input, "key of a generated input");
  const Domain domain = Domain::fixed(read_shape(entry.require("shape", "a generated input")));
  Annotation own{std::vector<Axis>(domain.axes())};
  const StatedAxes stated = read_stated_axes(entry, own);
  stated.apply_to(own);
  const NodeId id = build_formula(*entry.find("formula"), read_dtype(entry), &domain, &own);
  // A formula that only names another array has no node of its own.
  if (graph_[id].name() != entry.key && !std::ranges::all_of(own.axes, &Axis::is_blank))
    refuse(entry.where,
           "this formula is only another name for '{0}', so it cannot describe its axes anew; put 'dims' and 'spacing' "
           "on '{0}' instead",
           graph_[id].label);
  own = graph_[id].annotation;
  stated.apply_to(own);
  graph_.annotate(id, own);
  return domain.axes() == 0 ? graph_.replicated(id) : id;
}

InputAddress JobLoader::read_address(const Tree& entry) {
  const FormatSchema schema = context_.sources.input_options();
  keys::List allowed = keys::file_input;
  for (const Option& option : schema) allowed.emplace_back(option.name);
  entry.allow_only(allowed, "input key");

  const Tree& files = entry.is_text() ? entry : entry.require("file", "an input");
  const Tree* dataset = entry.find("dataset");
  // Text such as [ab]*.h5 is a pattern, though it looks like a list.
  const bool is_list = files.kind == Tree::Kind::list || (files.is_list() && files.text.ends_with(']'));
  InputAddress address;
  for (const Tree* file : is_list ? files.as_list() : std::vector{&files}) {
    const std::string& text = file->as_text("a file name");
    const InputAddress own =
        dataset != nullptr ? InputAddress{text, dataset->as_text("a dataset")} : split_address(text);
    if (address.listed.empty()) address = own;
    if (own.dataset != address.dataset)
      refuse(file->where,
             "all files in a list must name the same dataset; list only the files, and name the dataset once with "
             "'dataset'");
    if (is_list) address.listed.push_back(own.file);
  }
  if (is_list && address.listed.empty()) refuse(files.where, "the list of files is empty");
  if (const Tree* decode = entry.find("decode")) address.decoding = read_decoding(*decode);
  if (const Tree* join = entry.find("join")) {
    if (is_identifier(join->text) && job_.params.find(join->text) == nullptr) address.join_name = join->text;
    address.join = address.join_name.empty() ? read_integer(*join, "join", -max_axes, max_axes - 1) : 0;
  }
  if (const Tree* missing = entry.find("missing")) address.missing = read_missing(*missing);
  address.options = read_format_options(schema, entry);
  return address;
}

NodeId JobLoader::build_read(const Tree& entry) {
  const InputAddress address = read_address(entry);
  const Location& where = (entry.is_text() ? entry : *entry.find("file")).where;
  const std::shared_ptr<Source> source =
      at_location(where, [&] { return context_.sources.open(address, context_.team); });
  const SourceInfo& info = source->info();
  for (const Remark& found : info.remarks) graph_.remark(found.kind, where, found.message());
  Selection selection = Selection::everything(info.shape);
  if (const Tree* select = entry.find("select")) {
    const std::string& text = select->as_text("a selection in quotes");
    selection = at_location(select->where, [&] { return Selection::parse(text, info.shape); });
    if (const auto doubt = Selection::doubt_about(text)) graph_.remark(Remark::Kind::warning, select->where, *doubt);
  }
  const NodeId id = at_location(address.missing ? entry.find("missing")->where : where,
                                [&] { return graph_.file_input(source, selection, address.missing); });
  Annotation annotation = graph_[id].annotation;
  read_stated_axes(entry, annotation).apply_to(annotation);
  graph_.annotate(id, annotation);
  return graph_.converted(id, read_dtype(entry).value_or(graph_[id].dtype));
}

}  // namespace slabflow
