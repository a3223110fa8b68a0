// Inputs as nodes: files, generated arrays, and the decoding of stored numbers.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"
#include "core/job/keys.hpp"

#include <cmath>

namespace slabflow {
namespace {

using formula::Op;
using formula::Value;

char read_mark(const Tree& tree, const std::map<std::string, char>& marks, const char* valid) {
  const auto found = marks.find(tree.as_text("a character in quotes"));
  if (found == marks.end()) refuse(tree.where, "'{}' must be {}, not '{}'", tree.key, valid, tree.text);
  return found->second;
}

Decoding read_decoding(const Tree& tree) {
  const std::array meanings{Decoding::cf, Decoding::none, Decoding::all};
  const Tree word = Tree::of_text(lower_case(tree.as_text("true, false or all")), tree.where);
  return meanings.at(word.as_choice("value of decode", {"true", "false", "all"}));
}

/// The nearest float16.
double rounded_to_half(double value) {
  const int unit = std::max(std::ilogb(value), -14) - 10;
  return std::isnormal(value) ? std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit) : value;
}

/// The type in which xarray unpacks: that of the attributes if they agree on one that is wide enough.
DType unpacked_type(DType stored, const Packing& packing) {
  if (!packing.scale && !packing.offset) return real_type_of(stored);
  const bool narrow = packing.scale && packing.scale->dtype() == SLABFLOW_FLOAT32 &&
                      (!packing.offset || packing.offset->dtype() == SLABFLOW_FLOAT32);
  return narrow ? real_type_of(stored) : SLABFLOW_FLOAT64;
}

/// What an element is read as that was meant to hold this number.
HostArray as_element(const HostArray& number, const SourceInfo& info) {
  return info.packing.as_read(info.stored_as_half ? HostArray::scalar(rounded_to_half(number.get<double>())) : number,
                              info.dtype);
}

HostArray read_missing(const Tree& tree, DType stored) {
  const std::optional<HostArray> number = parse_number(tree.as_text("a number"));
  if (!number && (tree.text == "inf" || tree.text == "-inf") && is_real(stored)) {
    return HostArray::scalar(tree.text == "inf" ? HUGE_VAL : -HUGE_VAL);
  }
  if (!number) refuse(tree.where, "'missing' must be a number, not '{}'", tree.text);
  if (!is_real(stored) && !number->fits(stored)) {
    refuse(tree.where, "the array is stored as {}, which cannot hold the value {}", name_of(stored), tree.text);
  }
  return *number;
}

}  // namespace

NodeId GraphBuilder::build_input(const Tree& entry) {
  if (!entry.is_text() && !entry.is_map()) {
    refuse(entry.key_where, "the input '{}' must be FILE:DATASET, or a map with 'file' or 'formula'", entry.key);
  }
  return settled(entry.find("formula") != nullptr ? build_generated(entry) : build_read(entry));
}

NodeId GraphBuilder::build_generated(const Tree& entry) {
  entry.allow_only(keys::generated_input, "key of a generated input");
  const Domain domain = Domain::fixed(read_shape(entry.require("shape", "a generated input"), "shape", 0));
  return build_formula(*entry.find("formula"), read_dtype(entry), &domain);
}

InputAddress GraphBuilder::read_address(const Tree& entry) {
  const Tree& file = entry.is_text() ? entry : entry.require("file", "an input");
  const Tree* dataset = entry.find("dataset");
  InputAddress address{file.as_text("a file name"), dataset != nullptr ? dataset->as_text("a dataset") : ""};
  if (dataset == nullptr) address = split_address(address.file);
  if (const Tree* decode = entry.find("decode")) address.decoding = read_decoding(*decode);
  if (const Tree* separator = entry.find("separator")) {
    address.text.separator = read_mark(
        *separator, {{",", ','}, {";", ';'}, {"|", '|'}, {"\t", '\t'}, {"tab", '\t'}, {" ", ' '}, {"space", ' '}},
        R"(",", ";", "|", tab or space)");
  }
  if (const Tree* decimal = entry.find("decimal"))
    address.text.decimal = read_mark(*decimal, {{".", '.'}, {",", ','}}, R"("." or ",")");
  if (const Tree* rows = entry.find("skip_rows")) address.text.skip_rows = read_integer(*rows, "skip_rows", 0);
  return address;
}

NodeId GraphBuilder::build_read(const Tree& entry) {
  entry.allow_only(keys::file_input, "input key");
  const InputAddress address = read_address(entry);
  const Location& where = (entry.is_text() ? entry : *entry.find("file")).where;
  const std::shared_ptr<Source> source =
      at_location(where, [&] { return context_.sources.open(address, context_.team); });
  const SourceInfo& info = source->info();
  for (const Remark& found : info.remarks) remark(found.kind, where, found.message());
  if (info.is_corrected) graph_.corrected.push_back(entry.key);

  const Tree* select = entry.find("select");
  Selection selection = select != nullptr ? read_selection(*select, info.shape) : Selection::everything(info.shape);
  const std::optional<Selection> reversal = selection.turn_forwards();
  Node node = new_node(NodeKind::input, info.packing.type_read(info.dtype), Domain::fixed(selection.shape));
  node.source = source;
  node.selection = std::move(selection);
  NodeId id = settled(decoded(add(std::move(node)), entry.find("missing")));
  if (reversal) id = sliced(id, *reversal, *reversal);
  for (const std::string& calibration : info.packing.calibrations)
    id = applied(calibration, converted(id, SLABFLOW_FLOAT64), SLABFLOW_FLOAT64);
  return converted(id, read_dtype(entry).value_or(graph_[id].dtype));
}

NodeId GraphBuilder::decoded(NodeId id, const Tree* missing) {
  const DType stored = graph_[id].dtype;
  const SourceInfo& info = graph_[id].source->info();
  const Packing& packing = info.packing;
  std::vector<HostArray> absent = packing.missing;
  if (packing.default_fill) absent.push_back(*packing.default_fill);
  if (missing != nullptr) absent.push_back(read_missing(*missing, stored));
  for (HostArray& marker : absent) marker = as_element(marker, info);
  std::erase_if(absent, [&](const HostArray& marker) { return !marker.fits(stored); });
  if (absent.empty() && !packing.scale && !packing.offset && !packing.valid_min && !packing.valid_max) return id;

  formula::Builder build;
  const Value raw = build.array(id, {stored, real_type_of(stored)});
  Value value = build.converted(raw, unpacked_type(stored, packing));
  if (packing.scale) value = build.arithmetic(Op::multiply, value, build.constant(*packing.scale, false));
  if (packing.offset) value = build.arithmetic(Op::add, value, build.constant(*packing.offset, false));
  const Value bounded = packing.range_is_scaled ? value : raw;
  const Value nan = build.constant(HostArray::scalar(quiet_nan<double>()), true);
  const auto mask = [&](Op test, const Value& a, const Value& b) {
    value = build.where(build.compare(test, a, b), nan, value);
  };
  for (const HostArray& marker : absent) mask(Op::equal, raw, build.constant(marker.converted(stored), false));
  if (packing.valid_min) mask(Op::less, bounded, build.constant(*packing.valid_min, false));
  if (packing.valid_max) mask(Op::less, build.constant(*packing.valid_max, false), bounded);
  return add_program({build.finish(value), value.type});
}

}  // namespace slabflow
