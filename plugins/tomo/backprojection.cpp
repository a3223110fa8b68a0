#include "backprojection.hpp"

#include <numbers>

#include "operations.hpp"

namespace tomo {
namespace {

void check_angles(std::span<const double> degrees) {
  constexpr size_t many = 16;
  if (!std::ranges::all_of(degrees, [](double angle) { return std::isfinite(angle); }))
    throw OptionError("angles", "all angles must be finite");
  const auto [least, greatest] = std::ranges::minmax(degrees);
  if (degrees.size() >= many && greatest - least < 2.01 * std::numbers::pi)
    throw OptionError("angles",
                      "the angles span less than 6.4 degrees; if they are radians, multiply them by 180 / pi");
}

Smearing smearing_of(const Call& call, const Complex<double>* directions, double axis) {
  const Block& from = call.input();
  const Block& to = call.output();
  const auto narrow = [](Index number) { return static_cast<int>(number); };
  return {from.data,
          from.strides[0],
          from.strides[1],
          directions,
          axis,
          narrow(from.shape[0]),
          narrow(from.shape[2]),
          to.data,
          {to.strides[0], to.strides[1]},
          {narrow(to.origin[1]), narrow(to.origin[2])},
          {narrow(to.shape[0]), narrow(to.shape[1]), narrow(to.shape[2])},
          narrow(to.global_shape[2] / 2)};
}

}  // namespace

Schema Backprojection::schema() {
  return {.name = "_backproject",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "angles", .kind = SLABFLOW_OPTION_ARRAY},
                      {.name = "center", .flags = SLABFLOW_OPTION_LATE}}};
}

Backprojection::Backprojection(const Request& request, Signature& signature) {
  const Scan scan(request);
  const Index columns = scan.columns - extra_columns;
  const double center = request.number("center");
  if (request.value("center").pending == 0 && !(center >= -0.5 && center <= static_cast<double>(columns) - 0.5))
    throw OptionError("center", text("the rotation axis 'center' must lie on the detector, whose columns are 0 to ",
                                     columns - 1, ", not at ", center));
  if (request.value("angles").pending == 0) check_angles(request.numbers("angles"));
  const Index middle = columns / 2;
  axis_ = static_cast<double>(middle + 1) + (center - std::floor(center));
  for (const double degrees : request.numbers("angles"))
    directions_.push_back({std::cos(degrees * std::numbers::pi / 180), std::sin(degrees * std::numbers::pi / 180)});

  signature.access(InputAccess(0, request.input()).follow(1, 0));
  signature.granule(0, slice_group);
  for (const int axis : {1, 2}) signature.granule(axis, tile_edge);
  signature.result(array_of(request.input().dtype, std::array{scan.rows, columns, columns}));
}

Index Backprojection::workspace_bytes(const Index* /*shape*/, bool on_gpu) const {
  return on_gpu ? std::ssize(directions_) * Index{sizeof(directions_[0])} : 0;
}

void Backprojection::run_cpu(const Call& call) const {
  smear_on_cpu(smearing_of(call, directions_.data(), axis_), call.output().dtype);
}

void Backprojection::run_cuda(const Call& call) const {
  const Block& output = call.output();
  call.upload(call->workspace, directions_.data(), workspace_bytes(output.shape, true));
  const Smearing own = smearing_of(call, static_cast<const Complex<double>*>(call->workspace), axis_);
  const Index tiles = ceil_div(output.shape[0], slice_group) * ceil_div(output.shape[1], tile_edge) *
                      ceil_div(output.shape[2], tile_edge);
  call.launch({headers,
               text("#include \"backprojection.cuh\"\nextern \"C\" __global__ void __launch_bounds__(", smear_threads,
                    ", ", output.dtype == SLABFLOW_FLOAT32 ? 2 : 1,
                    ") backproject(const __grid_constant__ tomo::Smearing call) {\ntomo::TileSmearer<",
                    cuda_name_of(output.dtype), ">(call).run();\n}\n"),
               "backproject",
               {tiles, 1, 1},
               {smear_threads, 1, 1}},
              &own);
}

}  // namespace tomo
