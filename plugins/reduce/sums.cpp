#include "plugins/reduce/sums.hpp"

#include "plugins/reduce/big_number.hpp"
#include "plugins/reduce/groups/expansions.hpp"
#include "plugins/reduce/groups/weights.hpp"
#include "plugins/reduce/partial.hpp"
#include "plugins/reduce/sweep.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

constexpr Index least_terms_per_slice = 16;

bool takes_weights(Statistic statistic) { return statistic >= Statistic::mean && statistic <= Statistic::std; }

}  // namespace

Schema Sums::schema_of(Statistic statistic) {
  constexpr const char* exact = "Integers give an exact int64, and floating-point values a correctly rounded float64.";
  constexpr const char* close =
      "One number is float64, within 2 units in the last place of the true value. An array is float32, or float64 if "
      "the input comes from float64 or from integers of 32 bits or more.";
  constexpr std::array<std::array<const char*, 4>, 6> texts{{
      {"dot", "Multiplies two arrays of the same shape element by element, and sums the products exactly.", exact,
       "{op: dot, input: [volume, projections]}"},
      {"sum", "Sums an array.",
       "Integers give an exact int64. Floating-point values give a correctly rounded float64, or if axes remain, an "
       "array of the input's type.",
       "{op: sum, input: volume, axes: [1, 2]}"},
      {"mean", "Gives the mean of an array.", close, "{op: mean, input: volume, by: labels - 1}"},
      {"var", "Gives the variance of an array.", close, "{op: var, input: volume, axes: [0], ddof: 1}"},
      {"std", "Gives the standard deviation of an array.", close, "{op: std, input: volume, skip_nan: true}"},
      {"norm", "Gives the square root of the sum of an array's squares.", close, "{op: norm, input: volume}"},
  }};
  const auto& [name, help, result, example] = texts.at(static_cast<size_t>(statistic));
  Schema schema{.name = name, .help = help, .result_help = result, .pattern = SLABFLOW_REDUCTION, .example = example};
  if (statistic == Statistic::dot) {
    schema.min_inputs = schema.max_inputs = 2;
    return schema;
  }
  schema.options = ReducedAxes::options();
  if (statistic == Statistic::sum || statistic == Statistic::mean) schema.complex_use = SLABFLOW_COMPLEX_BY_PARTS;
  if (statistic == Statistic::var || statistic == Statistic::std) {
    schema.options.push_back(
        {.name = "ddof",
         .default_text = "0",
         .minimum = 0,
         .help = "The divisor is the number of elements minus ddof, as in NumPy. 1 gives the sample estimate."});
  }
  if (statistic != Statistic::norm) add_group_options(schema);
  if (takes_weights(statistic)) schema.options.push_back(weights_option());
  return schema;
}

Sums::Sums(Statistic statistic, const Request& request, Signature& signature)
    : statistic_(statistic),
      axes_(statistic == Statistic::dot ? ReducedAxes(request.input()) : ReducedAxes(request, least_terms_per_slice)),
      result_(axes_.real_dtype()) {
  if (statistic == Statistic::mean || statistic == Statistic::std) signature.keep_units();
  const DType first = request.input().dtype;
  const DType last = request.input(statistic == Statistic::dot ? 1 : 0).dtype;
  const bool spread = statistic == Statistic::var || statistic == Statistic::std;
  if (statistic != Statistic::dot) skip_nan_ = request.flag("skip_nan") && is_real(first);
  if (spread) ddof_ = request.number("ddof");
  if (statistic != Statistic::norm) {
    terms_ =
        SumLayout::of_product(bit_range_of(first), statistic == Statistic::dot ? bit_range_of(last) : bit_range<One>());
  }
  if (spread || statistic == Statistic::norm)
    squares_ = SumLayout::of_product(bit_range_of(first), bit_range_of(first));
  if (statistic <= Statistic::sum && !is_real(first) && !is_real(last)) result_ = SLABFLOW_INT64;
  if (takes_weights(statistic) && request.given("weights")) {
    expand_weighted(request, signature, folding().options.fold, result_);
    return;
  }
  if (statistic != Statistic::dot && statistic != Statistic::norm &&
      expand_groups(request, signature, folding().options.fold, spread ? "ddof" : nullptr))
    return;
  axes_.declare(signature, result_);
  if (!axes_.folds()) signature.state(axes_.slices() * slice_words(), SLABFLOW_MERGE_SUM);
  if (!axes_.folds() && axes_.slices() == 1 && !skip_nan_) {
    const std::string factors = joined(first, ", ", statistic == Statistic::dot ? cuda_name_of(last) : "One");
    accumulator_ = {{reduce_headers, "plugins/reduce/sums.cuh"},
                    joined("SumAccumulator<", factors, ", ", terms_.has_value(), ", ", squares_.has_value(), ">")};
    if (statistic <= Statistic::sum && result_ == SLABFLOW_FLOAT64 && !axes_.leaves_axes())
      accumulator_.finisher = joined("finish_sum<", factors, ">");
    unstable(signature).accumulator = &accumulator_;
  }
  const bool is_plain_sum = statistic == Statistic::sum || statistic == Statistic::mean;
  if (is_plain_sum && axes_.frames_in_group() > 0 && (is_real(first) || bytes_of(first) < 8)) expand(signature);
}

void Sums::expand(Signature& signature) const {
  const Index group = axes_.frames_in_group();
  const int sum = PartialReduction::add_steps(signature, 0, Partial::sum, group, skip_nan_, result_ == SLABFLOW_INT64);
  if (statistic_ == Statistic::sum)
    return signature.give(result_ == SLABFLOW_INT64 ? sum : signature.formula("a", {sum}, result_));
  const int count = skip_nan_ ? PartialReduction::add_steps(signature, signature.formula("not isnan(a)", {0}),
                                                            Partial::sum, group, false)
                              : signature.formula(axes_.terms_formula(), {0});
  signature.give(signature.formula("a / b", {sum, count}, result_));
}

Folding Sums::folding() const {
  constexpr std::array kinds{Fold::sum, Fold::sum, Fold::mean, Fold::var, Fold::std, Fold::norm};
  const Fold fold = result_ == SLABFLOW_INT64 ? Fold::whole_sum : kinds.at(static_cast<size_t>(statistic_));
  return {{fold, skip_nan_, ddof_}, axes_.removes_last_axis()};
}

void Sums::finish(const Outcome& outcome) const {
  for (Index slice = 0; slice < axes_.slices(); ++slice) {
    const int64_t* state = outcome->state + slice * slice_words();
    if (result_ == SLABFLOW_INT64) {
      outcome.result<int64_t>()[slice] = whole_value_of(state);
    } else {
      put(outcome.result<void>(), result_, slice, static_cast<double>(value_of(state)));
    }
  }
}

int64_t Sums::whole_value_of(const int64_t* state) const {
  const std::optional<int64_t> sum = BigNumber(*terms_, state + first_sum_word).as_int64();
  if (!sum) throw std::overflow_error(Folding::overflow_message);
  return *sum;
}

long double Sums::value_of(const int64_t* state) const {
  const int64_t* words = state + first_sum_word;
  const std::optional<long double> special = special_sum(
      words[SumLayout::nans] > 0, words[SumLayout::positive_infinities] > 0, words[SumLayout::negative_infinities] > 0);
  if (statistic_ == Statistic::norm) {
    return special.value_or(std::sqrt(BigNumber(*squares_, state + squares_word()).rounded<long double>()));
  }
  const BigNumber sum(*terms_, words);
  if (statistic_ <= Statistic::sum) {
    return special.value_or(result_ == SLABFLOW_FLOAT32 ? sum.rounded<float>() : sum.rounded<double>());
  }
  const Index count = axes_.terms() - state[skipped_word];
  const auto real_count = static_cast<long double>(count);
  if (statistic_ == Statistic::mean) return special.value_or(sum.rounded<long double>() / real_count);
  if (special) return quiet_nan<double>();
  const long double variance = variance_of(count, sum, BigNumber(*squares_, state + squares_word()), ddof_);
  return statistic_ == Statistic::var ? variance : std::sqrt(variance);
}

}  // namespace slabflow
