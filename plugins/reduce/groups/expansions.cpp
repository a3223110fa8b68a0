#include "plugins/reduce/groups/expansions.hpp"

#include "plugins/reduce/axes.hpp"
#include "slabflow/private/promotion.hpp"

namespace slabflow {
namespace {

std::string shape_text(const Array& array) {
  std::string text;
  for (int axis = 0; axis < array.ndim; ++axis) append(text, axis > 0 ? "x" : "", array.shape[axis]);
  return array.ndim == 0 ? "a scalar" : text;
}

bool may_agree(const Array& a, int axis, const Array& b, int other_axis) {
  return a.shape[axis] == b.shape[other_axis] || (a.open_axes >> axis & 1) != 0 || (b.open_axes >> other_axis & 1) != 0;
}

/// The reduced axes of the input, as an array of their own.
Array reduced_part(const Request& request) {
  const Array& input = request.input();
  Array part = array_of(input.dtype);
  for (int axis = 0; axis < input.ndim; ++axis) {
    if (std::ranges::count(request.numbers("axes"), axis) == 0) continue;
    part.open_axes |= (input.open_axes >> axis & 1) << part.ndim;
    part.shape[part.ndim] = input.shape[axis];
    part.bound[part.ndim++] = input.bound[axis];
  }
  return part;
}

void check_keys(const Request& request, const Array& by, const Array& slice) {
  if (is_real(by.dtype))
    throw OptionError("by", joined("'by' must be integers, not ", name_of(by.dtype), "; convert them with 'dtype'"));
  if (request.flag("keepdims"))
    throw OptionError("keepdims",
                      "'keepdims' cannot be combined with 'by'; to give each element the result of its group, use op: "
                      "take with the group numbers as 'indices'");
  if (slice.ndim == 0) throw OptionError("by", "'by' needs at least one axis to reduce, but this step reduces none");
  const Array& wanted = by.ndim == slice.ndim ? slice : request.input();
  bool fits = by.ndim == wanted.ndim;
  for (int axis = 0; fits && axis < by.ndim; ++axis) fits = may_agree(by, axis, wanted, axis);
  if (!fits)
    throw OptionError(
        "by", joined("'by' must have the shape of the reduced axes, ", shape_text(slice), ", but is ", shape_text(by)));
}

/// The plan leaves room for so many groups while their number is not known: one for each element and one for the
/// background, and more where that costs little.
Index most_groups(const Array& input, const Array& by, const Array& slice) {
  const Index terms = element_count(slice.bound, slice.ndim);
  const Index slices = element_count(input.bound, input.ndim) / std::max<Index>(terms, 1);
  const Index roomy = std::max(element_count(by.bound, by.ndim) + 1,
                               std::min(Index{1} << 20, (Index{1} << 32) / std::max<Index>(slices, 1)));
  return static_cast<Index>(std::min<long double>(roomy, range_of(by.dtype).high + 1));
}

}  // namespace

void add_group_options(Schema& schema) {
  schema.options.push_back(
      {.name = "by",
       .kind = SLABFLOW_OPTION_INPUT,
       .help = "The group number of each element, as integers in the shape of the reduced axes. The result has one "
               "entry for each group in place of those axes. Elements with a negative number are left out."});
  schema.options.push_back({.name = "groups",
                            .kind = SLABFLOW_OPTION_INTEGER,
                            .minimum = 1,
                            .help = "The number of groups. By default, it is the greatest number in 'by' plus one."});
}

bool expand_groups(const Request& request, Signature& signature, Fold fold, const char* number) {
  constexpr Index least_terms_to_tally = 16;
  if (!request.given("by")) {
    if (request.given("groups"))
      throw OptionError("groups", "'groups' needs 'by', the array that gives each element's group");
    return false;
  }
  const Array& input = request.input();
  int keys = input_number(request, "by");
  const Array& by = request.input(keys);
  const Array slice = reduced_part(request);
  check_keys(request, by, slice);
  signature.axis_of_values(static_cast<int>(std::ranges::min(request.numbers("axes"))), keys);
  const bool is_open = !request.given("groups");
  const Setting groups{"groups",
                       {is_open ? static_cast<double>(most_groups(input, by, slice)) : request.number("groups")}};
  const Setting openness{"is_open", {is_open ? 1.0 : 0.0}};
  std::vector<Setting> settings{{"fold", {static_cast<double>(fold)}},
                                {"group_axis", {std::ranges::min(request.numbers("axes"))}},
                                Setting::own("axes"),
                                Setting::own("skip_nan"),
                                groups,
                                openness};
  if (number != nullptr) settings.push_back({.name = "number", .from = number});

  const ReducedAxes axes(request, least_terms_to_tally);
  // A tally would then see no key, and find no group.
  const bool has_no_slices = axes.slices() == 0;
  if (by.ndim == slice.ndim && (axes.folds() || has_no_slices)) {
    std::vector inputs{0, keys};
    if (is_open) {
      inputs.push_back(
          signature.step("_tally_groups", {keys, keys},
                         {{"fold", {static_cast<double>(Fold::least)}}, {"group_axis", {0}}, groups, openness}));
    }
    signature.give(signature.step("_fold_groups", inputs, settings));
    return true;
  }
  if (by.ndim < input.ndim) {
    std::string spread;
    for (int axis = 0; axis < input.ndim; ++axis)
      append(spread, axis > 0 ? "," : "", std::ranges::count(request.numbers("axes"), axis) > 0 ? ":" : "None");
    keys = signature.step("select", {keys}, {{.name = "select", .text = spread}});
  }
  signature.give(signature.step("_tally_groups", {0, keys}, settings));
  return true;
}

void require_broadcast(const Request& request, const char* option) {
  const Array& input = request.input();
  const Array& other = request.input(input_number(request, option));
  bool fits = other.ndim <= input.ndim;
  for (int axis = 0; fits && axis < other.ndim; ++axis)
    fits = other.bound[axis] == 1 || may_agree(other, axis, input, axis + input.ndim - other.ndim);
  if (!fits)
    throw OptionError(option, joined("the shape of '", option, "' is ", shape_text(other),
                                     ", which does not broadcast to the input's ", shape_text(input),
                                     "; as in NumPy, shapes are matched from their last axes"));
}

}  // namespace slabflow
