#include "core/base/host_array.hpp"

#include <fmt/format.h>

namespace slabflow {

std::string HostArray::text(Index position) const {
  if (dtype_ == SLABFLOW_BOOL) return get<bool>(position) ? "true" : "false";
  if (dtype_ == SLABFLOW_UINT64) return std::to_string(get<uint64_t>(position));
  if (!is_real(dtype_)) return std::to_string(get<int64_t>(position));
  const auto value = get<double>(position);
  if (std::isnan(value)) return "nan";
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace slabflow
