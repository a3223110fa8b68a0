#include "core/formula/decoding.hpp"

#include <cmath>

#include "core/base/error.hpp"
#include "core/formula/builder.hpp"

namespace slabflow {
namespace {

using formula::Op;
using formula::Value;

/// The nearest float16.
double rounded_to_half(double value) {
  const int unit = std::max(std::ilogb(value), -14) - 10;
  return std::isnormal(value) ? std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit) : value;
}

/// The type in which xarray unpacks: that of the attributes if they agree on one that is wide enough.
DType unpacked_type(DType stored, const Packing& packing) {
  if (!packing.scale && !packing.offset) return real_type_of(stored);
  const bool narrow = packing.scale && packing.scale->dtype() == SLABFLOW_FLOAT32 &&
                      (!packing.offset || packing.offset->dtype() == SLABFLOW_FLOAT32);
  return narrow ? real_type_of(stored) : SLABFLOW_FLOAT64;
}

/// Gives the value that is read from an element in which the file's writer stored this number.
HostArray as_element(const HostArray& number, const SourceInfo& info) {
  return info.packing.as_read(info.stored_as_half ? HostArray::scalar(rounded_to_half(number.get<double>())) : number,
                              info.dtype);
}

std::optional<formula::Compiled> unpacking_of(const SourceInfo& info, const std::optional<HostArray>& missing) {
  const Packing& packing = info.packing;
  const DType stored = packing.type_read(info.dtype);
  std::vector<HostArray> absent = packing.missing;
  if (packing.default_fill) absent.push_back(*packing.default_fill);
  if (missing && !is_real(stored) && !missing->fits(stored))
    refuse({},
           "the array is stored as {}, which cannot hold the value {} that 'missing' gives; use the value as it is "
           "stored in the file",
           name_of(stored), missing->text());
  if (missing) absent.push_back(*missing);
  for (HostArray& marker : absent) marker = as_element(marker, info);
  std::erase_if(absent, [&](const HostArray& marker) { return !marker.fits(stored); });
  if (absent.empty() && !packing.scale && !packing.offset && !packing.valid_min && !packing.valid_max)
    return std::nullopt;

  formula::Builder build;
  const Value raw = build.array(0, {stored, real_type_of(stored)});
  Value value = build.converted(raw, unpacked_type(stored, packing));
  if (packing.scale) value = build.arithmetic(Op::multiply, value, build.constant(*packing.scale, false));
  if (packing.offset) value = build.arithmetic(Op::add, value, build.constant(*packing.offset, false));
  const Value bounded = packing.range_is_scaled ? value : raw;
  const Value nan = build.constant(HostArray::scalar(quiet_nan<double>()), true);
  const auto mask = [&](Op test, const Value& a, const Value& b) {
    value = build.where(build.compare(test, a, b), nan, value);
  };
  for (const HostArray& marker : absent) mask(Op::equal, raw, build.constant(marker.converted(stored), false));
  if (packing.valid_min) mask(Op::less, bounded, build.constant(*packing.valid_min, false));
  if (packing.valid_max) mask(Op::less, build.constant(*packing.valid_max, false), bounded);
  return formula::Compiled{build.finish(value), value.type};
}

}  // namespace

std::vector<formula::Compiled> decoding_of(const SourceInfo& info, const std::optional<HostArray>& missing) {
  std::vector<formula::Compiled> steps;
  if (is_complex(info.dtype) && missing) refuse({}, "'missing' cannot apply to complex numbers");
  if (info.is_decoded || is_complex(info.dtype)) return steps;
  if (const std::optional<formula::Compiled> unpacking = unpacking_of(info, missing)) steps.push_back(*unpacking);
  for (const std::string& calibration : info.packing.calibrations) {
    const DType dtype = steps.empty() ? info.packing.type_read(info.dtype) : steps.back().program.dtype;
    const NumberType wide{SLABFLOW_FLOAT64, SLABFLOW_FLOAT64};
    if (dtype != SLABFLOW_FLOAT64) steps.push_back({formula::conversion(0, dtype, SLABFLOW_FLOAT64), wide});
    const auto x = [&](const formula::Expression&) { return formula::Symbol{formula::Symbol::Kind::array, 0, wide}; };
    steps.push_back(formula::compile(formula::parse(calibration), x, SLABFLOW_FLOAT64));
  }
  return steps;
}

}  // namespace slabflow
