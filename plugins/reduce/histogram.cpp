#include "plugins/reduce/histogram.hpp"

#include "plugins/reduce/groups/histograms.hpp"
#include "plugins/reduce/groups/weights.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

constexpr int range_words = 2;
constexpr double most_bins = 1 << 22;

/// Whether the estimate is right for every value of a small integer type. Neither the estimate nor the true bin falls
/// as the value rises, so it is enough to test the values around each edge.
template <class T>
bool is_always_right(const Binning& binning) {
  for (int edge = 0; edge <= binning.bins; ++edge) {
    for (const double step : {-1, 0, 1}) {
      const T x = convert<T>(binning.edge(edge) + step);
      int bin = 0;
      if (!binning.estimate(x, bin) || (binning.holds(bin) ? bin : -1) != binning.locate(x)) return false;
    }
  }
  return true;
}

int bins_for(const Request& request, bool whole_bins) {
  if (request.given("bins")) return static_cast<int>(request.integer("bins"));
  return whole_bins && bytes_of(request.input().dtype) > 1 ? 1 << 16 : 256;
}

}  // namespace

Option Counting::bins_option() {
  return {.name = "bins",
          .kind = SLABFLOW_OPTION_INTEGER,
          .default_text = "256",
          .minimum = 1,
          .maximum = most_bins,
          .help = "The number of bins, all of one width."};
}

Counting::Counting(const Request& request, Signature& signature, std::span<const double> range, bool whole_bins)
    : axes_(request.input()),
      dtype_(request.input().dtype),
      whole_bins_(whole_bins),
      bins_(bins_for(request, whole_bins)) {
  if (!range.empty()) given_ = make_binning(range[0], range[1], bins_);
  signature.state(std::max(bins_, range_words), given_ ? SLABFLOW_MERGE_SUM : SLABFLOW_MERGE_CUSTOM);
  signature->extra_rounds = given_ ? 0 : 1;
  signature->carry_words = range_words + ceil_div(Index{sizeof(Binning)}, Index{sizeof(int64_t)});
}

void Counting::merge(int round, int64_t* into, const int64_t* from) const {
  for (int i = 0; i < (finds_range(round) ? range_words : bins_); ++i) {
    into[i] = finds_range(round) ? static_cast<int64_t>(std::max<uint64_t>(into[i], from[i])) : into[i] + from[i];
  }
}

std::optional<std::array<double, 2>> Counting::found_range(const int64_t* claims) const {
  if (claims[0] == 0 && claims[1] == 0) return std::nullopt;
  return with_type(dtype_, [&](auto zero) {
    using T = decltype(zero);
    return std::array{static_cast<double>(from_claim<T>(claims[0], End::least)),
                      static_cast<double>(from_claim<T>(claims[1], End::greatest))};
  });
}

void Counting::settle_range(const Outcome& outcome) const {
  std::copy_n(outcome->state, range_words, outcome->carry);
  const auto [low, high] = found_range(outcome->state).value_or(std::array{0.0, 1.0});
  const Binning settled = whole_bins_ ? make_whole_binning(low, high) : make_binning(low, high, bins_);
  std::memcpy(outcome->carry + range_words, &settled, sizeof(settled));
}

Binning Counting::binning(const int64_t* carry) const {
  if (given_) return *given_;
  Binning settled{};
  std::memcpy(&settled, carry + range_words, sizeof(settled));
  return settled;
}

Binning Counting::make_whole_binning(double low, double high) const {
  const double width = std::ceil((high - low + 1) / bins_);
  const double bins = std::ceil((high - low + 1) / width);
  // Beyond 2^52 the half is lost, and the last edge must still hold the greatest element.
  return make_binning(low - 0.5, std::max(low - 0.5 + bins * width, high), static_cast<int>(bins));
}

Binning Counting::make_binning(double low, double high, int bins) const {
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  const double per_unit = bins / (high - low);
  if (!std::isfinite(high - low) || !std::isfinite(per_unit)) {
    throw OptionError("range",
                      "the range of values is too wide or too narrow to be cut into bins in float64; give another "
                      "'range', or fewer 'bins'");
  }
  const double offset = -low * per_unit - 0.5;
  const double doubt = (std::abs(offset) + bins) * 0x1p-21;
  const bool in_reach = doubt < 0.25 && per_unit > 0x1p-100 && per_unit < 0x1p100;
  const Binning cautious{low,
                         high,
                         (high - low) / bins,
                         per_unit,
                         bins,
                         static_cast<float>(per_unit),
                         static_cast<float>(offset),
                         in_reach ? static_cast<float>(0.5 - doubt) : -1};
  // Whole numbers often lie on edges, where a slight nudge may settle them all.
  Binning nudged = cautious;
  nudged.offset = static_cast<float>(offset + doubt);
  nudged.certain = 1;
  const bool settled = in_reach && with_type(dtype_, [&](auto zero) {
                         if constexpr (sizeof(zero) <= 2) return is_always_right<decltype(zero)>(nudged);
                         return false;
                       });
  return settled ? nudged : cautious;
}

Schema Histogram::schema() {
  Option bins = bins_option();
  bins.flags = SLABFLOW_OPTION_LIST;
  bins.help = "The number of bins, which all have the same width. For two inputs, a list gives each its own number.";
  return {
      .name = "histogram",
      .help =
          "Counts the elements in each bin, as NumPy does in float64, and leaves NaN out. Two inputs give a 2-D "
          "histogram of their pairs of values.",
      .result_help =
          ".counts holds the count of each bin, as int64 (float64 with weights). .edges holds the edges of the bins, "
          "as float64. Two inputs give .xedges and .yedges instead.",
      .pattern = SLABFLOW_REDUCTION,
      .max_inputs = 2,
      .options = {bins,
                  {.name = "range",
                   .kind = SLABFLOW_OPTION_ARRAY,
                   .help = "[low, high]: the outer edges of the bins, or such a pair for each of two inputs. By "
                           "default, they are the minimum and the maximum of the finite elements."},
                  ReducedAxes::axes_option(
                      "The axes to count over. The result keeps the other axes, and has the bins after them."),
                  weights_option()},
      .example = "{op: histogram, input: volume, bins: 50, range: [-1, 1.5]}"};
}

namespace {

std::span<const double> checked_range(const Request& request) {
  static constexpr std::array stand_in{0.0, 1.0};
  const std::span<const double> range = request.numbers("range");
  if (request.input_count() > (request.given("weights") ? 2 : 1)) return {};
  if (request.given("range") && range.size() != 2)
    throw OptionError("range", "'range' must be two numbers: [low, high]");
  if (request.value("range").pending != 0) return stand_in;
  if (!range.empty() && !(std::isfinite(range[0]) && std::isfinite(range[1]) && range[0] <= range[1])) {
    throw OptionError("range", "'range' must be finite, with the lower edge first");
  }
  return range;
}

}  // namespace

Histogram::Histogram(const Request& request, Signature& signature)
    : Counting(request, signature, checked_range(request)) {
  if (expand_histogram(request, signature)) return;
  signature.result(array_of(SLABFLOW_INT64, std::array{Index{bins()}}), "counts");
  signature.result(array_of(SLABFLOW_FLOAT64, std::array{Index{bins()} + 1}), "edges");
}

void Histogram::finish(const Outcome& outcome) const {
  if (finds_range(outcome->round)) return settle_range(outcome);
  std::copy_n(outcome->state, bins(), outcome.result<int64_t>(0));
  const Binning edges = binning(outcome->carry);
  for (int i = 0; i <= bins(); ++i) outcome.result<double>(1)[i] = edges.edge(i);
}

Schema Otsu::schema() {
  Option bins = bins_option();
  bins.minimum = 2;
  bins.default_text = nullptr;
  bins.help =
      "The number of bins in the histogram that is searched. By default, floating-point values get 256 bins, and "
      "integers get one bin for each value, up to 65,536 bins.";
  return {
      .name = "otsu",
      .help = "Finds the threshold that best splits the finite elements into two classes, by Otsu's method.",
      .result_help =
          "The threshold, as float64. It is the centre of the lower class's last bin, or for integers when bins is not "
          "given, the last integer in that bin. If all elements are equal, it is their value.",
      .pattern = SLABFLOW_REDUCTION,
      .options =
          {bins,
           ReducedAxes::axes_option(
               "The axes that one threshold covers. With [1, 2], each frame of a stack gets a threshold of its own."),
           ReducedAxes::keepdims_option()},
      .example = "{op: otsu, input: volume}"};
}

Otsu::Otsu(const Request& request, Signature& signature, OfOneSlice /*tag*/)
    : Counting(request, signature, {},
               !request.given("bins") && !is_real(request.input().dtype) && request.input().dtype != SLABFLOW_BOOL) {}

Otsu::Otsu(const Request& request, Signature& signature) : Otsu(request, signature, {}) {
  if (request.value("axes").count < request.input().ndim) {
    signature.give(
        signature.step("_otsu_of_slices", {0}, {Setting::own("bins"), Setting::own("axes"), Setting::own("keepdims")}));
    return;
  }
  unstable(signature).differs_from_0_1_0 = has_whole_bins() ? 1 : 0;
  signature.result(
      array_of(SLABFLOW_FLOAT64, std::vector<Index>(request.flag("keepdims") ? request.input().ndim : 0, 1)));
}

void Otsu::finish(const Outcome& outcome) const {
  if (finds_range(outcome->round)) return settle_range(outcome);
  double& threshold = *outcome.result<double>();
  const std::optional<std::array<double, 2>> range = found_range(outcome->carry);
  threshold = range ? range->front() : quiet_nan<double>();
  if (!range || range->front() == range->back()) return;

  // Bins are numbered in place of their centres, which changes no comparison and keeps the sums exact.
  const Binning edges = binning(outcome->carry);
  const std::span counts(outcome->state, edges.bins);
  long double all = 0;
  long double all_moment = 0;
  for (int bin = 0; bin < edges.bins; ++bin) {
    all += counts[bin];
    all_moment += static_cast<long double>(counts[bin]) * bin;
  }
  long double lower = 0;
  long double lower_moment = 0;
  long double best = -1;
  for (int bin = 0; bin + 1 < edges.bins; ++bin) {
    lower += counts[bin];
    lower_moment += static_cast<long double>(counts[bin]) * bin;
    const long double gap = all_moment * lower - lower_moment * all;
    const long double between = gap * gap / (lower * (all - lower));
    if (!(between > best)) continue;
    best = between;
    threshold = has_whole_bins() ? edges.edge(bin + 1) - 0.5 : (edges.edge(bin) + edges.edge(bin + 1)) / 2;
  }
}

}  // namespace slabflow
