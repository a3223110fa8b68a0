// Paganin, Mayo, Gureyev, Miller and Wilkins, Journal of Microscopy 206, 33 (2002), for an object of one material.
#include <numbers>

#include "operations.hpp"

namespace tomo {
namespace {

/// Planck's constant times the speed of light, in keV m.
constexpr double wavelength_at_1_kev = 1.2398419843320026e-9;

/// The next length that is 4, 5, 6 or 7 times a power of two, whose transform is fast.
Index fast_length(Index least) {
  return round_up(least, std::max<Index>(static_cast<Index>(std::bit_floor(static_cast<uint64_t>(least))) / 4, 1));
}

}  // namespace

Schema Paganin::schema() {
  const auto required = [](const char* name, const char* help) {
    return Option{.name = name, .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_LATE, .minimum = 0, .help = help};
  };
  return {
      .name = "paganin",
      .help =
          "Retrieves the phase of each projection by Paganin's filter. Both its input and its result are transmission, "
          "so take -log() afterwards.",
      .result_help = "float32, or float64 if the input comes from float64 or from integers of 32 bits or more.",
      .pattern = SLABFLOW_EXPANDED,
      .options = {required("pixel_size", "The size of a detector pixel, in metres."),
                  required("distance", "The distance from the sample to the detector, in metres."),
                  required("energy", "The energy of the beam, in keV."),
                  required(
                      "delta_beta",
                      "The ratio of delta to beta in the material's refractive index. A greater one smooths more.")},
      .example =
          "{op: tomo.paganin, input: projections, pixel_size: 5.0e-6, distance: 0.05, energy: 25, delta_beta: 100}"};
}

Paganin::Paganin(const Request& request, Signature& signature) {
  signature.keep_units();
  // The filter's response falls by e over its decay length. What wraps around from this far away no longer matters.
  constexpr double decay_lengths = 12;
  const Scan scan(request);
  bool is_known = true;
  std::vector<int> values;
  for (const char* name : {"distance", "delta_beta", "energy", "pixel_size"}) {
    is_known = is_known && request.value(name).pending == 0;
    values.push_back(signature.values(Setting::own(name)));
    if (values.size() > 2 && request.value(name).pending == 0 && request.number(name) == 0)
      throw OptionError(name, text("'", name, "' must be more than 0"));
  }
  const int strength = signature.formula(text("pi * a * b * ", wavelength_at_1_kev, " / (c * d * d)"), values);
  const double decay = std::sqrt(request.number("distance") * request.number("delta_beta") * wavelength_at_1_kev /
                                 (4 * std::numbers::pi * request.number("energy"))) /
                       request.number("pixel_size");
  std::vector<double> widths(6);
  std::array<Index, 3> lengths{};
  std::string inside = ":";
  for (const int axis : {1, 2}) {
    const Index length = axis == 1 ? scan.rows : scan.columns;
    const auto margin = static_cast<Index>(
        std::fmin(is_known ? std::ceil(decay_lengths * decay) + 8 : HUGE_VAL, static_cast<double>(length)));
    lengths.at(axis) = fast_length(length + 2 * margin);
    const Index before = (lengths.at(axis) - length) / 2;
    widths[axis] = static_cast<double>(before);
    widths[3 + axis] = static_cast<double>(lengths.at(axis) - length - before);
    inside += text(",", before, ":", before + length);
  }
  for (const int axis : {0, 1, 2}) signature.sample_axis(axis, axis);
  const Setting axes = Setting::list("axes", {1, 2});
  const int padded = signature.step("pad", {0}, {Setting::list("width", widths), Setting::words("mode", "nearest")});
  const int damping = signature.formula(
      text("1 / (1 + a * (fftfreq(index(0), ", lengths[1], ") ** 2 + (index(1) / ", lengths[2], ") ** 2))"), {strength},
      request.input().real_dtype, {lengths[1], lengths[2] / 2 + 1});
  const int damped = signature.formula("a * b", {signature.step("rfft", {padded}, {axes}), damping});
  const int filtered = signature.step("irfft", {damped}, {axes, {"length", {static_cast<double>(lengths[2])}}});
  signature.give(signature.step("select", {filtered}, {Setting::words("select", inside)}));
}

}  // namespace tomo
