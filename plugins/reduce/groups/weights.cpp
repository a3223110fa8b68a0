#include "plugins/reduce/groups/weights.hpp"

#include <algorithm>

#include "plugins/reduce/groups/expansions.hpp"

namespace slabflow {
namespace {

/// Gives each element the value that `statistic` has for its slice and group.
int spread_over_groups(const Request& request, Signature& signature, int statistic) {
  const int ndim = request.input().ndim;
  std::vector<double> reduced(request.numbers("axes").begin(), request.numbers("axes").end());
  if (request.input(input_number(request, "by")).ndim != std::ssize(reduced))
    throw OptionError(
        "by", "for var or std with 'weights', 'by' must have the shape of the reduced axes, and no further axes");
  std::ranges::sort(reduced);
  const int keys = signature.formula("maximum(a, 0)", {input_number(request, "by")});
  const int taken =
      signature.step("take", {statistic}, {{"axis", {reduced[0]}}, {"indices", {static_cast<double>(keys)}}});
  // In the result of take, the reduced axes stand together, in the place of the first of them.
  std::vector<double> order;
  double next_reduced = reduced[0];
  double next_kept = 0;
  for (int axis = 0; axis < ndim; ++axis) {
    if (axis == reduced[0]) next_kept += static_cast<double>(reduced.size());
    order.push_back(std::ranges::binary_search(reduced, axis) ? next_reduced++ : next_kept++);
  }
  return std::ranges::is_sorted(order) ? taken : signature.step("transpose", {taken}, {Setting::list("axes", order)});
}

}  // namespace

Option weights_option() {
  return {.name = "weights",
          .kind = SLABFLOW_OPTION_INPUT,
          .help = "The weight of each element: an array of the input's shape, or one that broadcasts to it."};
}

void expand_weighted(const Request& request, Signature& signature, Fold fold, DType result) {
  require_broadcast(request, "weights");
  if (fold != Fold::mean && request.number("ddof") != 0)
    throw OptionError(
        "ddof", "'ddof' must be 0 when 'weights' is given, since there is no single convention for combining the two");
  const bool has_groups = request.given("by");
  if (has_groups) result = request.input().real_dtype;
  const int weights = input_number(request, "weights");
  // In a term, a is the element and b its weight. where() mentions a even if the term does not, which gives every term
  // the input's shape.
  const auto sum_of = [&](const std::string& term, const std::vector<int>& arrays, bool keeps_axes) {
    const std::string text = "where(isnan(a), " + (request.flag("skip_nan") ? "0" : term) + ", " + term + ")";
    return signature.step("sum", {signature.formula(text, arrays, SLABFLOW_FLOAT64)},
                          {Setting::own("axes"), keeps_axes ? Setting{"keepdims", {1}} : Setting::own("keepdims"),
                           Setting::own("by"), Setting::own("groups")});
  };
  const int total = sum_of("b", {0, weights}, false);
  if (fold == Fold::mean)
    return signature.give(signature.formula("a / b", {sum_of("a * b", {0, weights}, false), total}, result));

  int mean = signature.formula(
      "a / b", {sum_of("a * b", {0, weights}, !has_groups), has_groups ? total : sum_of("b", {0, weights}, true)});
  if (has_groups) mean = spread_over_groups(request, signature, mean);
  const int squares = sum_of("b * (a - c) ** 2", {0, weights, mean}, false);
  signature.give(signature.formula(fold == Fold::var ? "a / b" : "sqrt(a / b)", {squares, total}, result));
}

}  // namespace slabflow
