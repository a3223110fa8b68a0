#include "core/base/host_array.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"

namespace slabflow {

HostArray HostArray::of(std::span<const double> numbers, const Coords& shape, bool prefers_whole) {
  const bool whole =
      prefers_whole && std::ranges::all_of(numbers, [](double x) { return scalar(x).fits(SLABFLOW_INT64); });
  HostArray array(whole ? SLABFLOW_INT64 : SLABFLOW_FLOAT64, shape);
  std::ranges::transform(numbers, array.words_.begin(),
                         [&](double x) { return whole ? static_cast<Index>(x) : bits_as<Index>(x); });
  return array;
}

void HostArray::require_real() const {
  if (is_complex(dtype_)) refuse({}, "a complex number stands where a real one must; use real(), imag() or abs()");
}

HostArray HostArray::part(int which, Index position) const {
  HostArray scalar(part_type_of(dtype_), {});
  const Index bytes = bytes_of(scalar.dtype_);
  if (which == 0 || is_complex(dtype_))
    std::memcpy(scalar.data(), data() + position * bytes_of(dtype_) + which * bytes, bytes);
  return scalar;
}

HostArray HostArray::converted(DType dtype) const {
  if (!is_complex(dtype)) return with_type(dtype, [&](auto zero) { return scalar(get<decltype(zero)>()); });
  HostArray both(dtype, {});
  const Index bytes = bytes_of(part_type_of(dtype));
  for (const int which : {0, 1})
    std::memcpy(both.data() + which * bytes, part(which).converted(part_type_of(dtype)).data(), bytes);
  return both;
}

std::string HostArray::text(Index position) const {
  if (is_complex(dtype_)) {
    const std::string imaginary = part(1, position).text();
    return fmt::format("{}{}{}j", part(0, position).text(), imaginary.starts_with('-') ? "" : "+", imaginary);
  }
  if (dtype_ == SLABFLOW_BOOL) return get<bool>(position) ? "true" : "false";
  if (dtype_ == SLABFLOW_UINT64) return std::to_string(get<uint64_t>(position));
  if (!is_real(dtype_)) return std::to_string(get<int64_t>(position));
  const auto value = get<double>(position);
  if (std::isnan(value)) return "nan";
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace slabflow
