#include "plugins/filter/filters.hpp"

#include "plugins/filter/expansions.hpp"

namespace slabflow {
namespace {

constexpr double longest_radius = 1 << 19;

Recipe mean_recipe(const Request& request) {
  const Array& input = request.input();
  const Reach window = Reach::of_sizes(request);
  Recipe recipe{Join::add, input.real_dtype, {Chain::box(window, input.ndim)}, static_cast<double>(window.volume())};
  recipe.chains[0].ending = Ending::divide;
  // Integers are summed in a type that holds every sum exactly, and the divisor is exact in any case.
  if (std::ldexp(recipe.divisor, is_real(input.dtype) ? 0 : digits_of(input.dtype)) > 0x1p24)
    recipe.sum = SLABFLOW_FLOAT64;
  if (is_real(input.dtype) || bytes_of(input.dtype) < 8) return recipe;
  const std::vector<Pass> passes = recipe.chains[0].passes;
  recipe.chains = {{passes, Ending::plain, Reading::upper_half}, {passes, Ending::divide_halves, Reading::lower_half}};
  return recipe;
}

/// The weights that correlate an array with a derivative of a Gaussian, from -radius to radius.
std::vector<double> gaussian_weights(double sigma, Index order, int radius) {
  std::vector<double> weights;
  double total = 0;
  for (int x = -radius; x <= radius; ++x) {
    // Mirrored, the nth derivative is the bell times the Hermite polynomial He_n(x / sigma), over sigma^n.
    const double scaled = x / sigma;
    double lower = 0;
    double hermite = 1;
    for (Index n = 0; n < order; ++n) lower = std::exchange(hermite, scaled * hermite - static_cast<double>(n) * lower);
    const double bell = std::exp(-0.5 * scaled * scaled);
    weights.push_back(bell * hermite / std::pow(sigma, order));
    total += bell;
  }
  for (double& weight : weights) weight /= total;
  return weights;
}

Recipe gaussian_recipe(const Request& request) {
  Recipe recipe{Join::weigh, request.input().real_dtype, {Chain{}}};
  for (int axis = request.input().ndim - 1; axis >= 0; --axis) {
    const double sigma = request.number("sigma", axis);
    const double radius = std::floor(request.number("truncate") * sigma + 0.5);
    if (!(radius <= longest_radius))
      throw OptionError("sigma", "the window is too large: 'sigma' times 'truncate' may be 2^19 at most");
    if (sigma <= 1e-15) continue;
    recipe.chains[0].passes.push_back(
        Pass::along(axis, static_cast<int>(radius),
                    gaussian_weights(sigma, request.integer("order", axis), static_cast<int>(radius)), recipe.sum));
  }
  return recipe;
}

bool uses_fft(const Request& request) { return request.integer("method") == 1; }

/// Convolution is correlation with mirrored weights. As in SciPy, that also mirrors the centre of an even length.
Recipe weights_recipe(const Request& request, bool mirrored) {
  const Array& input = request.input();
  const slabflow_value& weights = request.value("weights");
  if (weights.ndim > input.ndim) {
    throw OptionError("weights",
                      joined("the weights have ", weights.ndim, " axes, but the array has only ", input.ndim));
  }
  if (uses_fft(request)) return {Join::weigh, input.real_dtype, {Chain{}}};
  Pass pass;
  for (int own = 0; own < weights.ndim; ++own)
    pass.reach.set_size(input.ndim - weights.ndim + own, static_cast<int>(weights.shape[own]));
  if (mirrored) std::swap(pass.reach.before, pass.reach.after);
  for (Index i = 0; i < weights.count; ++i) {
    Offset offset{};
    Index rest = i;
    for (int axis = input.ndim - 1; axis >= 0; --axis) {
      offset.at(axis) = static_cast<int>(rest % pass.reach.size(axis)) - pass.reach.before.at(axis);
      rest /= pass.reach.size(axis);
    }
    pass.add_tap(offset, weights.numbers[mirrored ? weights.count - 1 - i : i], input.real_dtype);
  }
  return {Join::weigh, input.real_dtype, {Chain{{pass}}}};
}

Recipe sobel_recipe(const Request& request) {
  Recipe recipe{Join::weigh, request.input().real_dtype};
  for (const double derived : request.numbers("axis")) {
    Chain& chain = recipe.chains.emplace_back();
    chain.ending = recipe.chains.size() == 1 ? Ending::plain : Ending::magnitude;
    for (int axis = request.input().ndim - 1; axis >= 0; --axis) {
      chain.passes.push_back(
          Pass::along(axis, 1, axis == derived ? std::vector{-1.0, 0.0, 1.0} : std::vector{1.0, 2.0, 1.0}, recipe.sum));
    }
  }
  if (recipe.chains.empty()) throw OptionError("axis", "'axis' must name at least one axis");
  // The magnitude of one derivative: a chain with no taps adds nothing to its square.
  if (request.value("axis").ndim > 0 && recipe.chains.size() == 1) {
    recipe.chains.push_back({{Pass{recipe.chains[0].reach(), {}}}, Ending::magnitude});
  }
  return recipe;
}

Schema weights_schema(const char* name, const char* help, const char* example) {
  return {.name = name,
          .help = help,
          .result_help = real_result_help,
          .pattern = SLABFLOW_WINDOW,
          .options = {{.name = "weights",
                       .kind = SLABFLOW_OPTION_ARRAY,
                       .flags = SLABFLOW_OPTION_REQUIRED,
                       .help = "The kernel. If it has fewer axes than the input, it applies to the input's last axes."},
                      {.name = "method",
                       .kind = SLABFLOW_OPTION_CHOICE,
                       .default_text = "direct",
                       .choices = "direct fft",
                       .help = "How the sums are computed. fft is faster for a few hundred weights or more, but its "
                               "rounding errors are relative to the largest element nearby."}},
          .example = example};
}

void declare_real(Cascade& filter, const Request& request, Signature& signature) {
  filter.declare(signature);
  declare_real_result(request, signature);
}

void declare_weighted(Cascade& filter, const Request& request, Signature& signature, bool mirrored) {
  // From so many weights and products on, an FFT is several times faster on either back end, and the wait is felt.
  constexpr Index many_weights = 1000;
  constexpr double many_products = 1e10;
  if (uses_fft(request)) {
    return signature.give(signature.step(
        "_correlate_by_fft", {0},
        {Setting::own("weights"), Setting::own("mode"), Setting::own("cval"), {"mirrors", {mirrored ? 1.0 : 0.0}}}));
  }
  declare_real(filter, request, signature);
  const Array& input = request.input();
  const Index weights = request.value("weights").count - std::ranges::count(request.numbers("weights"), 0);
  if (!request.given("method") && weights >= many_weights &&
      static_cast<double>(weights) * static_cast<double>(element_count(input.bound, input.ndim)) >= many_products)
    request.warn("weights", joined("with ", weights,
                                   " weights, 'method: fft' is much faster; to keep the direct sums and silence this "
                                   "warning, write 'method: direct'"));
}

}  // namespace

Schema MeanFilter::schema() {
  return {.name = "mean_filter",
          .alias = "uniform_filter",
          .help = "Replaces each element by the mean of a window around it.",
          .result_help =
              "float32, or float64 if the input comes from float64 or from integers of 32 bits or more. Integers are "
              "summed exactly, and then divided.",
          .pattern = SLABFLOW_WINDOW,
          .options = {size_option(), skip_nan_option()},
          .example = "{op: mean_filter, input: volume, size: [1, 5, 5]}"};
}

MeanFilter::MeanFilter(const Request& request, Signature& signature) : Cascade(request.input(), mean_recipe(request)) {
  signature.keep_units();
  if (weigh_without_nan(request, signature, reach(), "mean_filter", {Setting::own("size")})) return;
  declare_real(*this, request, signature);
  // The mean of integers is their exact sum, divided once.
  if (is_real(request.input().dtype))
    split_large_window(request, signature, reach(), "mean_filter", "size", 1, {}, true);
}

Schema GaussianFilter::schema() {
  return {.name = "gaussian_filter",
          .help = "Smooths with a Gaussian, or with its derivatives.",
          .result_help = real_result_help,
          .pattern = SLABFLOW_WINDOW,
          .options = {{.name = "sigma",
                       .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
                       .minimum = 0,
                       .help = "The standard deviation of the Gaussian, in elements. 0 leaves an axis as it is.",
                       .neutral_text = "0"},
                      {.name = "order",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .flags = SLABFLOW_OPTION_PER_AXIS,
                       .default_text = "0",
                       .minimum = 0,
                       .maximum = 32,
                       .help = "0 smooths, 1 gives the first derivative, 2 the second, and so on."},
                      {.name = "truncate",
                       .default_text = "4",
                       .minimum = 0,
                       .help = "The window ends this many sigmas from its centre."},
                      skip_nan_option()},
          .example = "{op: gaussian_filter, input: volume, sigma: [0, 2, 2]}"};
}

GaussianFilter::GaussianFilter(const Request& request, Signature& signature)
    : Cascade(request.input(), gaussian_recipe(request)) {
  const bool derives = std::ranges::any_of(request.numbers("order"), [](double order) { return order > 0; });
  if (derives && request.flag("skip_nan"))
    throw OptionError("skip_nan",
                      "'skip_nan' does not work with a derivative ('order' above 0); smooth with 'skip_nan' in one "
                      "step, and take the derivative in the next");
  if (!derives) signature.keep_units();
  if (!derives && weigh_without_nan(request, signature, reach(), "gaussian_filter",
                                    {Setting::own("sigma"), Setting::own("truncate")}))
    return;
  declare_real(*this, request, signature);
  signature->refuses_keep = derives ? 1 : 0;
  split_large_window(request, signature, reach(), "gaussian_filter", "sigma", 0,
                     {Setting::own("order"), Setting::own("truncate")}, true);
}

Schema Convolve::schema() {
  return weights_schema("convolve", "Convolves with an array of weights.",
                        "{op: convolve, input: image, weights: [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]}");
}

Convolve::Convolve(const Request& request, Signature& signature)
    : Cascade(request.input(), weights_recipe(request, true)) {
  declare_weighted(*this, request, signature, true);
}

Schema Correlate::schema() {
  return weights_schema("correlate", "Correlates with an array of weights.",
                        "{op: correlate, input: volume, weights: [-1, 0, 1], mode: nearest}");
}

Correlate::Correlate(const Request& request, Signature& signature)
    : Cascade(request.input(), weights_recipe(request, false)) {
  declare_weighted(*this, request, signature, false);
}

Schema Sobel::schema() {
  return {
      .name = "sobel",
      .help =
          "Finds edges with the Sobel filter, which differentiates along one axis and smooths along all the others.",
      .result_help = real_result_help,
      .pattern = SLABFLOW_WINDOW,
      .options = {{.name = "axis",
                   .kind = SLABFLOW_OPTION_AXIS,
                   .flags = SLABFLOW_OPTION_LIST,
                   .default_text = "-1",
                   .help = "The axis to differentiate along. A list, or all, gives the magnitude of the gradient over "
                           "those axes."}},
      .example = "{op: sobel, input: image, axis: all}"};
}

Sobel::Sobel(const Request& request, Signature& signature) : Cascade(request.input(), sobel_recipe(request)) {
  declare_real(*this, request, signature);
  signature->refuses_keep = 1;
}

}  // namespace slabflow
