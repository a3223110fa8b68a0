#include "operations.hpp"

namespace tomo {

Scan::Scan(const Request& request)
    : angles(request.input().bound[0]), rows(request.input().bound[1]), columns(request.input().bound[2]) {
  const Array& input = request.input();
  if (input.ndim != 3)
    throw std::invalid_argument(
        text("its input must be projections with 3 axes (angle, row and column), but it has ", input.ndim,
             input.ndim == 2 ? "; for a single sinogram, add an axis of one row with select: \":, None\"" : ""));
  if (input.open_axes != 0) throw std::invalid_argument("the shape of its input must be known before the run");
  if (angles * rows * columns == 0) throw std::invalid_argument("its input has no elements");
}

Option angles_option() {
  return {.name = "angles",
          .kind = SLABFLOW_OPTION_ARRAY,
          .help =
              "The angle of each projection, in degrees. By default, they go in even steps from 0 up to 180, which is "
              "left out."};
}

int add_angles(const Request& request, Signature& signature) {
  const Index count = Scan(request).angles;
  const slabflow_value& given = request.value("angles");
  if (given.given == 0) return signature.formula(text("index(0) * 180 / ", count), {}, SLABFLOW_FLOAT64, {count});
  if (given.ndim != 1 || given.count != count)
    throw OptionError("angles", text("'angles' must list one angle for each of the ", count, " projections, but has ",
                                     given.count, given.ndim > 1 ? " along several axes" : ""));
  return signature.formula("a", {signature.values(Setting::own("angles"))}, SLABFLOW_FLOAT64);
}

}  // namespace tomo
