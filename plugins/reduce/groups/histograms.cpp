#include "plugins/reduce/groups/histograms.hpp"

#include "plugins/reduce/groups/expansions.hpp"
#include "slabflow/private/checks.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

/// The edges come from a plain histogram of a stand-in for the array. If possible, that holds only the minimum and the
/// maximum, or one element if the range is given.
int add_edges(const Request& request, Signature& signature, int array, bool is_joint, Index bins) {
  std::vector<Setting> settings{{"bins", {static_cast<double>(bins)}}};
  const Array& input = request.input(array);
  int sample = array;
  if (request.given("range")) {
    settings.push_back(is_joint ? Setting::own("range", {2.0 * array, 2.0 * array + 1}) : Setting::own("range"));
    sample = signature.step("stack", {signature.formula("0", {})});
  } else if (input.open_axes == 0 && element_count(input.shape, input.ndim) > 0) {
    const int finite = is_real(input.dtype) ? signature.formula("where(isfinite(a), a, nan)", {array}) : array;
    sample = signature.step("stack", {signature.step("min", {finite}, {{"skip_nan", {1}}}),
                                      signature.step("max", {finite}, {{"skip_nan", {1}}})});
  }
  return signature.step("histogram", {sample}, settings, "edges");
}

/// Binning::locate, as formulas: a is the element, b and c are the outer edges, and d is the bin or its neighbour.
int add_bin_numbers(Signature& signature, int array, int edges, Index bins) {
  std::vector arrays{signature.formula("a", {array}, SLABFLOW_FLOAT64), signature.step("min", {edges}),
                     signature.step("max", {edges})};
  arrays.push_back(
      signature.formula(joined("minimum(trunc((a - b) * (", bins, " / (c - b))), ", bins - 1, ")"), arrays));
  const std::string to_edge = joined(" * ((c - b) / ", bins, ") + b");
  return signature.formula(joined("where(b <= a <= c, where(a < d", to_edge, ", d - 1, where(d + 1 < ", bins,
                                  " and a >= (d + 1)", to_edge, ", d + 1, d)), -1)"),
                           arrays, SLABFLOW_INT32);
}

void check_joint(const Request& request) {
  const Array& x = request.input(0);
  const Array& y = request.input(1);
  if (x.ndim != y.ndim || ((x.open_axes | y.open_axes) == 0 && !std::equal(x.shape, x.shape + x.ndim, y.shape)))
    throw std::invalid_argument("the two inputs must have the same shape");
  if (request.given("range") && request.value("range").count != 4)
    throw OptionError("range", "'range' must be two pairs for two inputs: [[low, high], [low, high]]");
}

}  // namespace

bool expand_histogram(const Request& request, Signature& signature) {
  const Array& input = request.input();
  const bool has_weights = request.given("weights");
  const int arrays = request.input_count() - (has_weights ? 1 : 0);
  const Index kept_axes = input.ndim - request.value("axes").count;
  const std::span<const double> bins = request.numbers("bins");
  if (bins.empty() || std::ssize(bins) > arrays)
    throw OptionError("bins",
                      "'bins' must be one number, or one for each input; it cannot list the edges of bins, since all "
                      "bins have the same width");
  if (arrays == 1 && !has_weights && kept_axes == 0) return false;
  array_input(request);
  if (kept_axes + arrays > max_axes)
    throw OptionError("axes", joined("the result would have over ", max_axes, " axes"));
  if (has_weights) require_broadcast(request, "weights");
  const bool is_joint = arrays == 2;
  if (is_joint) check_joint(request);

  std::vector<int> edges;
  std::vector<int> numbers;
  std::vector<double> shape;
  for (int axis = 0; axis < input.ndim; ++axis) {
    if (std::ranges::count(request.numbers("axes"), axis) == 0) shape.push_back(static_cast<double>(input.shape[axis]));
  }
  for (int array = 0; array < arrays; ++array) {
    const auto count = static_cast<Index>(shape.emplace_back(array == 0 ? bins.front() : bins.back()));
    edges.push_back(add_edges(request, signature, array, is_joint, count));
    numbers.push_back(add_bin_numbers(signature, array, edges.back(), count));
  }
  const int keys =
      !is_joint ? numbers[0]
                : signature.formula(joined("where(a < 0 or b < 0, -1, a * ", static_cast<Index>(bins.back()), " + b)"),
                                    numbers);
  const int terms =
      has_weights ? signature.formula("where(a < 0, 0, b)", {keys, input_number(request, "weights")}, SLABFLOW_FLOAT64)
                  : signature.formula("a >= 0", {keys});
  const int counts = signature.step("_tally_groups", {terms, keys},
                                    {{"fold", {static_cast<double>(Fold::whole_sum)}},
                                     Setting::own("axes"),
                                     {"group_axis", {static_cast<double>(kept_axes)}},
                                     {"groups", {is_joint ? bins.front() * bins.back() : bins.front()}}});
  signature.give(is_joint ? signature.step("reshape", {counts}, {Setting::list("shape", shape)}) : counts, "counts");
  signature.give(edges[0], is_joint ? "xedges" : "edges");
  if (is_joint) signature.give(edges[1], "yedges");
  return true;
}

}  // namespace slabflow
