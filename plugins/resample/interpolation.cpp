#include "plugins/resample/interpolation.hpp"

namespace slabflow {

AffineMap AffineMap::identity(const Array& input) {
  AffineMap map{std::vector(input.ndim, std::vector<double>(input.ndim)),
                std::vector<double>(input.ndim),
                {input.bound, input.bound + input.ndim}};
  for (int axis = 0; axis < input.ndim; ++axis) map.matrix[axis][axis] = 1;
  return map;
}

AxisMap AffineMap::axis(int number, int order) const {
  const std::vector<double>& slopes = matrix[number];
  AxisMap map{AxisMap::Kind::slanted, false, centre, offsets[number], {}, 0, 0};
  std::ranges::copy(slopes, map.slopes);
  if (std::ranges::count(slopes, 0) + (slopes[number] != 0 ? 1 : 0) < std::ssize(slopes)) return map;
  map.kind = AxisMap::Kind::scaled;
  if (slopes[number] != 1) return map;
  const double shift = centre + offsets[number];
  const double below = std::floor(order == 0 ? shift + 0.5 : shift);
  map.whole = static_cast<Index>(below);
  map.centre = 0;
  map.offset = order == 0 ? 0 : shift - below;
  map.kind = map.offset == 0 ? AxisMap::Kind::whole : AxisMap::Kind::shifted;
  return map;
}

Schema Interpolation::schema() {
  const auto list = [](const char* name) { return Option{.name = name, .flags = SLABFLOW_OPTION_LIST}; };
  return {.name = "_interpolate",
          .pattern = SLABFLOW_DECLARED,
          .options = {list("matrix"),
                      list("offsets"),
                      list("shape"),
                      list("centre"),
                      list("padding"),
                      list("has_constant"),
                      {.name = "order", .kind = SLABFLOW_OPTION_INTEGER},
                      {.name = "cval", .flags = SLABFLOW_OPTION_LATE}}};
}

int Interpolation::add_step(Signature& signature, int array, const AffineMap& map, const std::vector<double>& padding,
                            const std::vector<double>& has_constant) {
  std::vector<double> rows;
  for (const std::vector<double>& row : map.matrix) rows.insert(rows.end(), row.begin(), row.end());
  return signature.step("_interpolate", {array},
                        {Setting::list("matrix", rows), Setting::list("offsets", map.offsets),
                         Setting::list("shape", {map.shape.begin(), map.shape.end()}),
                         Setting::list("centre", {map.centre}), Setting::list("padding", padding),
                         Setting::list("has_constant", has_constant), Setting::own("order"), Setting::own("cval")});
}

Interpolation::Interpolation(const Request& request, Signature& signature)
    : order_(static_cast<int>(request.integer("order"))) {
  const Array& input = request.input();
  AffineMap map = AffineMap::identity(input);
  map.centre = request.number("centre");
  Array result = input;
  InputAccess access(0, input);
  for (int axis = 0; axis < input.ndim; ++axis) {
    std::copy_n(request.numbers("matrix").begin() + Index{axis} * input.ndim, input.ndim, map.matrix[axis].begin());
    map.offsets[axis] = request.number("offsets", axis);
    AxisMap& own = common_.maps[axis] = map.axis(axis, order_);
    own.whole += request.integer("padding", axis);
    own.length = input.shape[axis];
    if (own.kind == AxisMap::Kind::whole && own.whole == 0 && request.integer("shape", axis) == input.bound[axis]) {
      access.follow(axis, axis);
      continue;
    }
    own.has_constant = request.number("has_constant", axis) != 0;
    result.shape[axis] = result.bound[axis] = request.integer("shape", axis);
    double offset = own.offset + static_cast<double>(own.whole) + (order_ == 0 ? 0.5 : 0);
    for (const double slope : map.matrix[axis]) offset += slope * own.centre;
    const int order = own.kind == AxisMap::Kind::whole ? 0 : order_;
    access.slant(axis, offset, map.matrix[axis], -(order / 2), tap_count(order));
  }
  with_type(input.dtype, [&](auto zero) {
    common_.constant = bits_as<BitsOf<decltype(zero)>>(convert<decltype(zero)>(request.number("cval")));
  });
  signature.access(access);
  signature.result(result);
}

Resampling Interpolation::resampling_of(const Call& call) const {
  const Block& input = call.input();
  const Block& output = call.output();
  Resampling own = common_;
  own.input = input.data;
  own.output = output.data;
  std::ranges::copy(input.origin, own.input_origin);
  std::ranges::copy(input.strides, own.input_strides);
  std::ranges::copy(output.origin, own.origin);
  std::ranges::copy(output.strides, own.strides);
  std::ranges::copy(output.shape, own.extents);
  return own;
}

}  // namespace slabflow
