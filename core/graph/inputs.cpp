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

/// The nearest float16.
double rounded_to_half(double value) {
  const int unit = std::max(std::ilogb(value), -14) - 10;
  return std::isnormal(value) ? std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit) : value;
}

DType with_signedness(DType dtype, std::optional<bool> is_unsigned) {
  constexpr int distance = SLABFLOW_UINT8 - SLABFLOW_INT8;
  if (!is_unsigned || dtype == SLABFLOW_BOOL || is_real(dtype) || *is_unsigned == (dtype >= SLABFLOW_UINT8))
    return dtype;
  return static_cast<DType>(*is_unsigned ? dtype + distance : dtype - distance);
}

/// The type in which xarray unpacks: that of the attributes if they agree on one that is wide enough.
DType unpacked_type(DType stored, const Packing& packing) {
  if (!packing.scale && !packing.offset) return real_type_of(stored);
  const bool narrow = packing.scale && packing.scale->dtype() == SLABFLOW_FLOAT32 &&
                      (!packing.offset || packing.offset->dtype() == SLABFLOW_FLOAT32);
  return narrow ? real_type_of(stored) : SLABFLOW_FLOAT64;
}

HostArray read_missing(const Tree& tree, DType stored, bool as_half) {
  const std::optional<HostArray> number = parse_number(tree.as_text("a number"));
  if (!number && (tree.text == "inf" || tree.text == "-inf") && is_real(stored)) {
    return HostArray::scalar(tree.text == "inf" ? HUGE_VAL : -HUGE_VAL);
  }
  if (!number) refuse(tree.where, "'missing' must be a number, not '{}'", tree.text);
  if (!is_real(stored) && !number->fits(stored)) {
    refuse(tree.where, "the array is stored as {}, which cannot hold the value {}", name_of(stored), tree.text);
  }
  return (as_half ? HostArray::scalar(rounded_to_half(number->get<double>())) : *number).converted(stored);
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

NodeId GraphBuilder::build_read(const Tree& entry) {
  entry.allow_only(keys::file_input, "input key");
  const Tree& file = entry.is_text() ? entry : entry.require("file", "an input");
  const Tree* dataset = entry.find("dataset");
  InputAddress address{file.as_text("a file name"), dataset != nullptr ? dataset->as_text("a dataset") : ""};
  if (dataset == nullptr) address = split_address(address.file);
  if (const Tree* decode = entry.find("decode")) address.decodes = decode->as_flag();
  if (const Tree* separator = entry.find("separator")) {
    address.text.separator = read_mark(
        *separator, {{",", ','}, {";", ';'}, {"|", '|'}, {"\t", '\t'}, {"tab", '\t'}, {" ", ' '}, {"space", ' '}},
        R"(",", ";", "|", tab or space)");
  }
  if (const Tree* decimal = entry.find("decimal"))
    address.text.decimal = read_mark(*decimal, {{".", '.'}, {",", ','}}, R"("." or ",")");
  if (const Tree* rows = entry.find("skip_rows")) address.text.skip_rows = read_integer(*rows, "skip_rows", 0);

  const std::shared_ptr<Source> source = at_location(file.where, [&] { return context_.sources.open(address); });
  const SourceInfo& info = source->info();
  const Packing packing = address.decodes ? info.packing : Packing{};

  Selection selection = Selection::everything(info.shape);
  if (const Tree* select = entry.find("select")) {
    selection = at_location(select->where,
                            [&] { return Selection::parse(select->as_text("a selection in quotes"), info.shape); });
  }
  Node node =
      new_node(NodeKind::input, with_signedness(info.dtype, packing.is_unsigned), Domain::fixed(selection.shape));
  node.source = source;
  node.selection = std::move(selection);
  const NodeId id = settled(decoded(add(std::move(node)), packing, entry.find("missing")));
  return converted(id, read_dtype(entry).value_or(graph_[id].dtype));
}

NodeId GraphBuilder::decoded(NodeId id, const Packing& packing, const Tree* missing) {
  const DType stored = graph_[id].dtype;
  const DType in_file = graph_[id].source->info().dtype;
  std::vector<HostArray> absent;
  for (const HostArray& value : packing.missing) {
    if (is_real(stored) || value.fits(stored)) {
      absent.push_back(value.converted(stored));
    } else if (value.fits(in_file)) {
      absent.emplace_back(stored, Coords{}).words() = value.converted(in_file).words();
    }
  }
  if (missing != nullptr) absent.push_back(read_missing(*missing, stored, graph_[id].source->info().stored_as_half));
  std::erase_if(absent, [](const HostArray& value) { return std::isnan(value.exact()); });
  if (absent.empty() && !packing.scale && !packing.offset) return id;

  formula::Builder build;
  const Value raw = build.array(id, {stored, real_type_of(stored)});
  Value value = build.converted(raw, unpacked_type(stored, packing));
  if (packing.scale) value = build.arithmetic(Op::multiply, value, build.constant(*packing.scale, false));
  if (packing.offset) value = build.arithmetic(Op::add, value, build.constant(*packing.offset, false));
  const Value nan = build.constant(HostArray::scalar(quiet_nan<double>()), true);
  for (const HostArray& marker : absent) {
    value = build.where(build.compare(Op::equal, raw, build.constant(marker, false)), nan, value);
  }
  return add_program({build.finish(value), value.type});
}

}  // namespace slabflow
