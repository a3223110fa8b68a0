#include "plugins/reduce/percentile.hpp"
#include "plugins/reduce/groups/expansions.hpp"

namespace slabflow {
namespace {

constexpr Index least_terms_for_counting = 512;
constexpr const char* result_help =
    "One number is float64. An array is float32, or float64 if the input comes from float64 or from integers of 32 "
    "bits or more. It is exact, and interpolates linearly between two elements as NumPy does.";

/// Wide digits need fewer rounds, and narrow ones a smaller state for each slice.
int digit_bits_for(const Request& request) {
  constexpr Index few_slices = 16;
  const Array& input = request.input();
  Index most_slices = 1;
  for (int axis = 0; axis < input.ndim; ++axis)
    most_slices *= std::ranges::count(request.numbers("axes"), axis) > 0 ? 1 : input.bound[axis];
  return most_slices <= few_slices && bytes_of(input.dtype) > 2 ? 11 : 8;
}

}  // namespace

Schema Percentile::schema() {
  Schema schema{.name = "percentile",
                .help = "Gives the value below which q percent of the elements lie.",
                .result_help = result_help,
                .pattern = SLABFLOW_REDUCTION,
                .options = ReducedAxes::options()};
  schema.options.insert(
      schema.options.begin(),
      {.name = "q",
       .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_LATE | SLABFLOW_OPTION_LIST,
       .minimum = 0,
       .maximum = 100,
       .help = "The percentage. With a list, the result has a new first axis with one entry for each."});
  add_group_options(schema);
  schema.example = "{op: percentile, input: volume, q: [1, 99]}";
  return schema;
}

Schema Median::schema() {
  Schema schema{.name = "median",
                .help = "Gives the median of an array, which is its 50th percentile.",
                .result_help = result_help,
                .pattern = SLABFLOW_REDUCTION,
                .options = ReducedAxes::options()};
  add_group_options(schema);
  schema.example = "{op: median, input: volume, axes: [0]}";
  return schema;
}

Median::Median(const Request& request, Signature& signature) : Percentile(50, request, signature) {
  if (request.given("by") || request.given("groups")) signature.give(add_step(signature, {"q", {50}}));
}

int Percentile::add_step(Signature& signature, Setting q) {
  return signature.step("percentile", {0},
                        {std::move(q), Setting::own("axes"), Setting::own("keepdims"), Setting::own("skip_nan"),
                         Setting::own("by"), Setting::own("groups")});
}

Percentile::Percentile(const Request& request, Signature& signature)
    : Percentile(request.number("q"), request, signature) {
  if (request.value("q").ndim == 0) {
    expand_groups(request, signature, Fold::percentile, "q");
    return;
  }
  std::vector<int> results;
  for (Index i = 0; i < request.value("q").count; ++i)
    results.push_back(add_step(signature, Setting::own("q", {static_cast<double>(i)})));
  // Each step finds the number of groups for itself, and a formula shows the graph that those numbers agree.
  for (size_t i = 1; request.given("by") && i < results.size(); ++i)
    results[i] = signature.formula("where(isnan(a), b, b)", {results[0], results[i]});
  signature.give(signature.step("stack", results));
}

Percentile::Percentile(double q, const Request& request, Signature& signature)
    : axes_(request, least_terms_for_counting),
      folding_{{Fold::percentile, request.flag("skip_nan"), q}, axes_.removes_last_axis()},
      dtype_(request.input().dtype),
      digit_bits_(digit_bits_for(request)) {
  signature.keep_units();
  axes_.declare(signature, axes_.real_dtype());
  if (axes_.folds()) return;
  signature.state(axes_.slices() * slice_words(), SLABFLOW_MERGE_SUM);
  signature->extra_rounds = static_cast<int32_t>(ceil_div(key_bits(), digit_bits_) - 1);
  signature->carry_words = axes_.slices() * Index{sizeof(RankSearch) / sizeof(int64_t)};
}

Index Percentile::workspace_bytes(const Index* /*shape*/, bool on_gpu) const {
  if (axes_.folds()) return on_gpu ? 0 : axes_.terms() * Index{sizeof(uint64_t)};
  return on_gpu ? axes_.slices() * Index{sizeof(RankSearch)} : 0;
}

DigitRound Percentile::digit_round(int round) const {
  const int unknown_bits = key_bits() - round * digit_bits_;
  const int bits = std::min(digit_bits_, unknown_bits);
  return {unknown_bits - bits, bits, round == 0};
}

void Percentile::finish(const Outcome& outcome) const {
  const DigitRound round = digit_round(outcome->round);
  auto* searches = reinterpret_cast<RankSearch*>(outcome->carry);
  for (Index slice = 0; slice < axes_.slices(); ++slice) {
    narrow(round, outcome->state + slice * slice_words(), searches[slice]);
    if (round.shift == 0) put(outcome.result<void>(), axes_.real_dtype(), slice, value_of(searches[slice]));
  }
}

void Percentile::narrow(const DigitRound& round, const int64_t* state, RankSearch& search) const {
  if (round.first) {
    const Straddle straddle(folding_.options.number, axes_.terms() - state[0]);
    search = {{0, 0}, {straddle.lower, straddle.upper}, axes_.terms() - state[0], state[0]};
  }
  const bool apart = search.prefixes[0] != search.prefixes[1];
  for (int i = 0; i < 2; ++i) {
    const int64_t* counts = state + DigitRound::first_count_word + (i == 1 && apart ? round.digits() : 0);
    int digit = 0;
    while (digit + 1 < round.digits() && search.ranks[i] >= counts[digit]) search.ranks[i] -= counts[digit++];
    search.prefixes[i] = search.prefixes[i] << round.bits | static_cast<uint64_t>(digit);
  }
}

double Percentile::value_of(const RankSearch& search) const {
  if (search.numbers == 0 || (search.nans > 0 && !folding_.options.skip_nan)) return quiet_nan<double>();
  return with_type(dtype_, [&](auto zero) {
    const auto value = [&](int i) { return static_cast<double>(from_rank_key<decltype(zero)>(search.prefixes[i])); };
    return Straddle(folding_.options.number, search.numbers).join(value(0), value(1));
  });
}

}  // namespace slabflow
