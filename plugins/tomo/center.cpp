// Vo, Drakopoulos, Atwood and Reinhard, Optics Express 22, 19078 (2014). Half a turn and its mirror image about the
// true axis join smoothly into a whole turn, whose spectrum is empty within a double wedge. The search takes the axis
// that leaves the least magnitude in that wedge.
#include <numbers>

#include "operations.hpp"

namespace tomo {
namespace {

/// A sinogram of half a turn, as angle × column.
struct Sinogram {
  int array;
  Index angles;
  Index columns;
};

class CenterSearch {
 public:
  CenterSearch(const Request& request, Signature& signature) : request_(request), signature_(signature) {}

  /// Gives the sinogram of one row at even angles over half a turn. If the scan lists its angles, each even angle takes
  /// the nearest projection.
  Sinogram half_turn(const Scan& scan, Index row) {
    constexpr Index most_angles = 4096;
    const int line = signature_.step("select", {0}, {Setting::words("select", text(":,", row))});
    int array = signature_.formula("where(isfinite(a), a, 0)", {line}, SLABFLOW_FLOAT32);
    if (!request_.given("angles")) return {array, scan.angles, scan.columns};
    const Index count = std::min(scan.angles, most_angles);
    const int angles = add_angles(request_, signature_);
    const int distances = signature_.formula(text("abs(a - b - index(0) * 180 / ", count, ")"),
                                             {angles, signature_.step("min", {angles})}, -1, {count, scan.angles});
    array = take(array, signature_.step("argmin", {distances}, {{"axis", {1}}}, "index"), 0);
    return {array, count, scan.columns};
  }

  Sinogram smoothed(Sinogram sinogram, double along_angles, double along_columns) {
    sinogram.array =
        signature_.step("gaussian_filter", {sinogram.array}, {Setting::list("sigma", {along_angles, along_columns})});
    return sinogram;
  }

  Sinogram binned(const Sinogram& sinogram, Index angles, Index columns) {
    const Setting factor = Setting::list("factor", {static_cast<double>(angles), static_cast<double>(columns)});
    return {signature_.step("bin", {sinogram.array}, {factor}), sinogram.angles / angles, sinogram.columns / columns};
  }

  /// Gives the best of the candidate axes that lie up to `steps` steps from `around`. Each candidate must be a multiple
  /// of a quarter of a column.
  int best(const Sinogram& sinogram, int around, double step, Index steps) {
    const auto [array, angles, columns] = sinogram;
    const std::vector<Index> shape{2 * steps + 1, columns};
    const int between = signature_.step(
        "shift", {array}, {Setting::list("shift", {0, -0.5}), {"order", {3}}, Setting::words("mode", "nearest")});
    const int halves = signature_.step("reshape", {signature_.step("stack", {array, between}, {{"axis", {2}}})},
                                       {Setting::list("shape", {static_cast<double>(angles), -1})});
    // Where the mirror image would need columns beyond the detector, the sinogram runs backwards, which also joins.
    const int backwards = signature_.step("flip", {array}, {Setting::list("axes", {0})});
    const int table = signature_.step("concatenate", {halves, backwards}, {{"axis", {1}}});
    const int mirrored = signature_.formula(text("4 * (a + ", step, " * (index(0) - ", steps, ")) - 2 * index(1)"),
                                            {around}, SLABFLOW_INT32, shape);
    const int picks = signature_.formula(
        text("where(0 <= a <= ", 2 * (columns - 1), ", a, ", 2 * columns, " + index(1))"), {mirrored});
    const int first_half = take(array, signature_.formula("index(1)", {}, -1, shape), 1);
    const int turns = signature_.step("concatenate", {first_half, take(table, picks, 1)}, {{"axis", {0}}});
    const int spectra = signature_.step("rfft", {turns}, {Setting::list("axes", {0, 2})});
    const int wedge = signature_.formula(text("where(", wedge_of(sinogram), ", abs(a), 0)"), {spectra});
    const int choice =
        signature_.step("argmin", {signature_.step("sum", {wedge}, {Setting::list("axes", {0, 2})})}, {}, "index");
    return signature_.formula(text("a + ", step, " * (b - ", steps, ")"), {around, choice});
  }

 private:
  int take(int array, int indices, double axis) {
    return signature_.step("take", {array}, {{"indices", {static_cast<double>(indices)}}, {"axis", {axis}}});
  }

  /// The wedge of an object half as wide as the detector, without the lowest frequencies, where stripes and uneven
  /// light lie.
  static std::string wedge_of(const Sinogram& sinogram) {
    const Index turn = 2 * sinogram.angles;
    const std::string harmonic = text("minimum(index(0), ", turn, " - index(0))");
    const double slope = 2 * static_cast<double>(turn - 1) / (static_cast<double>(turn) * std::numbers::pi);
    return text(harmonic, " > ", std::min<Index>(20, ceil_div(turn, 20)), " and 1 < index(2) <= ceil(", harmonic, " * ",
                slope, ")");
  }

  const Request& request_;
  Signature& signature_;
};

}  // namespace

Schema FindCenter::schema() {
  return {.name = "find_center",
          .help =
              "Finds the detector column of the rotation axis, by Vo's sinogram metric. The axis must lie in the "
              "middle half of the detector.",
          .result_help = "The column as float64, in steps of a quarter of a pixel.",
          .pattern = SLABFLOW_EXPANDED,
          .options = {{.name = "row",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .help = "The detector row whose sinogram is searched. By default, it is the middle row."},
                      angles_option()},
          .example = "{op: tomo.find_center, input: -log(projections), angles: angles}"};
}

FindCenter::FindCenter(const Request& request, Signature& signature) {
  constexpr Index least_length = 8;
  constexpr Index coarse_length = 256;
  const Scan scan(request);
  const Index row = request.given("row") ? request.integer("row") : scan.rows / 2;
  if (row < -scan.rows || row >= scan.rows)
    throw OptionError("row", text("there is no row ", row, ": the rows of the scan are 0 to ", scan.rows - 1));
  if (std::min(scan.angles, scan.columns) < least_length)
    throw std::invalid_argument(
        text("it needs at least ", least_length, " angles and as many columns to find the rotation axis"));
  CenterSearch search(request, signature);
  const Sinogram sinogram = search.half_turn(scan, row);
  const Index factor = ceil_div(scan.columns, coarse_length);
  const Sinogram coarse =
      search.binned(search.smoothed(sinogram, 3, 1), ceil_div(sinogram.angles, coarse_length), factor);
  int axis = search.best(coarse, signature.formula(text(coarse.columns / 2), {}), 1, coarse.columns / 4);
  axis = signature.formula(text("(a + 0.5) * ", factor, " - 0.5"), {axis});
  const Sinogram fine = search.smoothed(sinogram, 2, 2);
  if (factor > 1) axis = search.best(fine, axis, 1, factor);
  signature.give(search.best(fine, axis, 0.25, 6));
}

}  // namespace tomo
