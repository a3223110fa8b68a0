// Filtered back-projection, as in Kak and Slaney, Principles of Computerized Tomographic Imaging, chapter 3.
#include "operations.hpp"

namespace tomo {
namespace {

/// The ramp's response at the whole distance x.
std::string ramp_at(const std::string& x) {
  return text("where(", x, " == 0, 0.25, -(", x, " % 2) / (pi * ", x, ") ** 2)");
}

/// A formula for a filter's response at the whole distance `a`. Responses that are sampled in space, rather than in
/// frequency, leave no offset in the slices.
std::string response_of(Index filter) {
  const std::string squares = "(4 * a * a - 1)";
  switch (filter) {
    case 0: return ramp_at("a");
    case 1: return text("-2 / (pi * pi * ", squares, ")");
    case 2: return text("(2 * (a % 2) - 1) / (pi * ", squares, ") - 2 * (4 * a * a + 1) / (pi * ", squares, ") ** 2");
    default: return text(ramp_at("a"), " / 2 + (", ramp_at("(a - 1)"), " + ", ramp_at("(a + 1)"), ") / 4");
  }
}

}  // namespace

Schema Fbp::schema() {
  return {.name = "fbp",
          .help =
              "Reconstructs a slice from each detector row by filtered back-projection, with the scale and orientation "
              "of scikit-image's iradon. The input's axes are angle, row and column.",
          .result_help =
              "A volume of rows x columns x columns, with the rotation axis at columns // 2 and 0 outside the "
              "reconstructed circle. It is float32, or float64 if the input comes from float64 or from integers of 32 "
              "bits or more.",
          .pattern = SLABFLOW_EXPANDED,
          .options = {angles_option(),
                      {.name = "center",
                       .flags = SLABFLOW_OPTION_LATE,
                       .help = "The detector column of the rotation axis, which tomo.find_center finds. By default, it "
                               "is columns // 2."},
                      {.name = "filter",
                       .kind = SLABFLOW_OPTION_CHOICE,
                       .default_text = "ramp",
                       .choices = "ramp shepp-logan cosine hann",
                       .help = "The filter for the projections. The choices go from the sharpest to the smoothest."}},
          .example = "{op: tomo.fbp, input: -log(projections), angles: angles, filter: hann}"};
}

Fbp::Fbp(const Request& request, Signature& signature) {
  const Scan scan(request);
  const DType real = request.input().real_dtype;
  const Index middle = scan.columns / 2;
  const Setting center =
      request.given("center") ? Setting::own("center") : Setting{"center", {static_cast<double>(middle)}};
  // The filter also moves the projections by whole columns, which brings the axis to the middle. What it spreads beyond
  // the detector's edge is then not lost.
  const Index columns = scan.columns + Backprojection::extra_columns;
  const int distances = signature.formula(text("index(0) - ", columns - 1, " - (floor(a) - ", middle + 1, ")"),
                                          {signature.values(center)}, SLABFLOW_FLOAT64, {2 * columns - 1});
  const int weights =
      signature.formula(text("(", response_of(request.integer("filter")), ") * pi / ", scan.angles), {distances});
  const int padded = signature.step("pad", {signature.formula("a", {0}, real)},
                                    {Setting::list("width", {0, 0, 0, 0, 0, Backprojection::extra_columns})});
  const int filtered = signature.step(
      "correlate", {padded},
      {Setting::array("weights", weights), Setting::words("mode", "constant"), Setting::words("method", "fft")});
  signature.sample_axis(0, 1);
  for (const int axis : {1, 2}) signature.new_axis(axis);
  const int angles = add_angles(request, signature);
  signature.give(
      signature.step("tomo._backproject", {filtered},
                     {center, request.given("angles") ? Setting::own("angles") : Setting::array("angles", angles)}));
}

}  // namespace tomo
