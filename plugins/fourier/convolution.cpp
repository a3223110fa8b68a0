#include "plugins/fourier/convolution.hpp"

#include "plugins/fourier/fft.hpp"
#include "plugins/fourier/tiles.hpp"
#include "slabflow/private/checks.hpp"
#include "slabflow/private/modes.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

/// Adds the steps of a correlation by FFT: it pads the array, transforms the weights, and hands both to
/// TileCorrelation. Weights that are too long for a tile are cut in halves, whose results are added.
class CorrelationSteps {
 public:
  CorrelationSteps(const Request& request, Signature& signature)
      : request_(request), signature_(signature), input_(request.input()), real_(input_.real_dtype) {}

  int add() {
    std::vector<TiledAxis> axes = axes_of_weights();
    const int array = signature_.formula("a", {0}, real_);
    if (element_count(input_.bound, input_.ndim) == 0) return array;
    std::vector<Index> shape(axes.size());
    std::ranges::transform(axes, shape.begin(), &TiledAxis::taps);
    int weights = signature_.formula("a", {signature_.values(Setting::own("weights"))}, real_, shape);
    if (request_.flag("mirrors")) weights = signature_.step("flip", {weights});
    const std::string border = kept_border(axes);
    const int extended = extend(array, axes);
    const int sums = correlate(extended, weights, axes);
    return border.empty() ? sums : signature_.formula(joined("where(", border, "false, a, b)"), {array, sums});
  }

 private:
  static constexpr Index most_pieces = 64;

  double mode(int axis, int end) const { return request_.at_end("mode", axis, end); }

  /// As in SciPy, mirroring the weights also mirrors the centre of an even length.
  std::vector<TiledAxis> axes_of_weights() const {
    const slabflow_value& weights = request_.value("weights");
    const slabflow_value& cval = request_.value("cval");
    const bool cval_is_zero = cval.pending == 0 && std::ranges::count(request_.numbers("cval"), 0) == cval.count;
    std::vector<TiledAxis> axes;
    for (int axis = 0; axis < input_.ndim; ++axis) {
      const int own = axis - input_.ndim + weights.ndim;
      const Index taps = own < 0 ? 1 : weights.shape[own];
      const bool is_constant = mode(axis, 0) == constant_mode && mode(axis, 1) == constant_mode;
      if ((mode(axis, 0) == keep_mode) != (mode(axis, 1) == keep_mode))
        throw OptionError("mode", joined("the mode keep must be at both ends of axis ", axis, ", or at neither"));
      axes.push_back({input_.bound[axis], taps, request_.flag("mirrors") ? (taps - 1) / 2 : taps / 2,
                      mode(axis, 0) == keep_mode || (is_constant && cval_is_zero)});
    }
    for (int axis = 0; axis < input_.ndim; ++axis) {
      if ((input_.open_axes >> axis & 1) != 0 && (axes[axis].taps > 1 || axis == real_axis_of(axes)))
        throw std::invalid_argument(joined(
            "the length of axis ", axis,
            " depends on the data, which the FFT method cannot handle; use convolve or correlate with method: direct"));
    }
    return axes;
  }

  std::string kept_border(const std::vector<TiledAxis>& axes) const {
    std::string border;
    for (int axis = 0; axis < input_.ndim; ++axis) {
      const TiledAxis& own = axes[axis];
      if (mode(axis, 0) == keep_mode && own.taps > 1)
        append(border, "index(", axis, ") < ", own.before, " or index(", axis, ") > ",
               own.count - own.taps + own.before, " or ");
    }
    return border;
  }

  /// Whether a tile could give a useful part of its length.
  bool fits(const std::vector<TiledAxis>& axes, int axis) const {
    const Index longest = longest_line(real_) * (axis == real_axis_of(axes) ? 2 : 1);
    return axes[axis].taps <= longest * 3 / 4 || axes[axis].whole_length() <= longest;
  }

  /// Pads the array wherever zeros will not do, and where the weights will be cut into pieces.
  int extend(int array, std::vector<TiledAxis>& axes) {
    std::vector<double> widths(2 * axes.size());
    std::vector<double> modes(widths.size());
    for (int axis = 0; axis < input_.ndim; ++axis) {
      TiledAxis& own = axes[axis];
      if (own.taps == 1 || (own.is_zero_beyond && fits(axes, axis))) continue;
      for (const int end : {0, 1}) {
        widths[end * axes.size() + axis] = static_cast<double>(end == 0 ? own.before : own.taps - 1 - own.before);
        modes[end * axes.size() + axis] = mode_of_pad(std::min(mode(axis, end), constant_mode));
      }
      own.before = 0;
      own.is_zero_beyond = false;
    }
    if (std::ranges::max(widths) == 0) return array;
    return signature_.step("pad", {array},
                           {Setting::list("width", widths), Setting::list("mode", modes), Setting::own("cval")});
  }

  int spectrum_of(int weights, const std::vector<TiledAxis>& axes) {
    std::vector<double> widths(2 * axes.size());
    std::vector<double> transformed;
    for (int axis = 0; axis < input_.ndim; ++axis) {
      widths[axes.size() + axis] = static_cast<double>(axes[axis].length - axes[axis].taps);
      if (axes[axis].length > 1) transformed.push_back(axis);
    }
    const int tile = signature_.step("pad", {weights}, {Setting::list("width", widths)});
    return signature_.step("rfft", {tile}, {Setting::list("axes", transformed)});
  }

  int correlate(int array, int weights, std::vector<TiledAxis> axes) {
    for (int axis = 0; axis < input_.ndim; ++axis) {
      if (!fits(axes, axis)) return in_halves(array, weights, axes, axis);
    }
    choose_tiles(real_, axes);
    std::vector inputs{array, spectrum_of(weights, axes)};
    const bool cval_may_be_gap = request_.value("cval").pending != 0 ||
                                 std::ranges::any_of(request_.numbers("cval"), [](double x) { return is_gap(x); });
    if (is_real(input_.dtype) || cval_may_be_gap)
      inputs.push_back(spectrum_of(signature_.formula("a != 0", {weights}, real_), axes));
    return signature_.step("_correlate_tiles", inputs, TileCorrelation::settings_of(axes));
  }

  int in_halves(int array, int weights, std::vector<TiledAxis> axes, int axis) {
    if (++pieces_ > most_pieces)
      throw OptionError("weights", joined("the weights are too long along axis ", axis, " for the FFT method"));
    const Index taps = axes[axis].taps;
    const Index half = axes[axis].taps = taps / 2;
    const int first = correlate(array, add_selection(signature_, weights, axis, joined(":", half)), axes);
    axes[axis].taps = taps - half;
    axes[axis].before -= half;
    const int second = correlate(array, add_selection(signature_, weights, axis, joined(half, ":")), axes);
    return signature_.formula("a + b", {first, second});
  }

  const Request& request_;
  Signature& signature_;
  const Array& input_;
  DType real_;
  Index pieces_ = 1;
};

}  // namespace

Schema FftCorrelation::schema() {
  // As a window it has the runtime's `mode` and `cval`.
  return {.name = "_correlate_by_fft",
          .pattern = SLABFLOW_WINDOW,
          .options = {{.name = "weights", .kind = SLABFLOW_OPTION_ARRAY},
                      {.name = "mirrors", .kind = SLABFLOW_OPTION_FLAG}}};
}

FftCorrelation::FftCorrelation(const Request& request, Signature& signature) {
  array_input(request);
  signature.give(CorrelationSteps(request, signature).add());
}

Schema RichardsonLucy::schema() {
  return {
      .name = "richardson_lucy",
      .help = "Sharpens a blurred array by Richardson-Lucy deconvolution, starting from a uniform guess.",
      .result_help = "float32, or float64 if the input comes from float64 or from integers of 32 bits or more.",
      .pattern = SLABFLOW_EXPANDED,
      .options =
          {{.name = "psf",
            .kind = SLABFLOW_OPTION_ARRAY,
            .flags = SLABFLOW_OPTION_REQUIRED,
            .help = "The point spread function, which should sum to 1. If it has fewer axes than the input, it applies "
                    "to the input's last axes."},
           {.name = "iterations",
            .kind = SLABFLOW_OPTION_INTEGER,
            .flags = SLABFLOW_OPTION_REQUIRED,
            .minimum = 1,
            .help = "The number of iterations. More give a sharper result, but also more noise."},
           {.name = "mode",
            .kind = SLABFLOW_OPTION_CHOICE,
            .flags = SLABFLOW_OPTION_PER_AXIS,
            .default_text = "reflect",
            .choices = extension_modes,
            .help = "How the array is extended beyond its edges. constant extends it with 0, as scikit-image does."}},
      .example =
          "{op: richardson_lucy, input: image, psf: [[0, 0.1, 0], [0.1, 0.6, 0.1], [0, 0.1, 0]], iterations: 5}"};
}

RichardsonLucy::RichardsonLucy(const Request& request, Signature& signature) {
  signature.keep_units();
  // Up to this many taps, plain sums are as fast on either back end.
  constexpr Index most_direct_taps = 81;
  const Array& input = request.input();
  const slabflow_value& psf = request.value("psf");
  if (psf.ndim > input.ndim || input.ndim == 0)
    throw OptionError(
        "psf", joined("the point spread function 'psf' has ", psf.ndim, " axes, but the array has ", input.ndim));
  const auto correlate = [&](int array, const Setting& weights) {
    return signature.step(
        "correlate", {array},
        {weights, Setting::own("mode"), Setting::words("method", psf.count > most_direct_taps ? "fft" : "direct")});
  };
  const int spread = signature.values(Setting::own("psf"));
  const int mirrored = psf.ndim > 0 ? signature.step("flip", {spread}) : spread;
  const int start = signature.formula("where(a == 0, 0.5, 0.5)", {0}, input.real_dtype);
  const int estimate = signature.begin_loop(start, request.integer("iterations"));
  const int ratio = signature.formula("a / (b + 1e-12)", {0, correlate(estimate, Setting::array("weights", mirrored))});
  const int next = signature.formula("a * b", {estimate, correlate(ratio, Setting::array("weights", spread))});
  signature.give(signature.end_loop(estimate, next));
}

}  // namespace slabflow
