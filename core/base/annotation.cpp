#include "core/base/annotation.hpp"

#include <cmath>

#include "core/base/error.hpp"

namespace slabflow {

double Axis::coordinate(Index position) const {
  return even ? even->origin + static_cast<double>(position) * even->spacing : listed->get<double>(position);
}

HostArray Axis::coordinates(Index length) const {
  if (listed) return *listed;
  HostArray values(SLABFLOW_FLOAT64, {length});
  for (Index i = 0; i < length; ++i) values.words()[i] = bits_as<Index>(coordinate(i));
  return values;
}

std::optional<EvenSpacing> Axis::as_even() const {
  const Index length = listed ? listed->shape()[0] : 0;
  if (length < 2) return even;
  const EvenSpacing guess{(coordinate(length - 1) - coordinate(0)) / static_cast<double>(length - 1), coordinate(0)};
  const double rounding = (listed->dtype() == SLABFLOW_FLOAT32 ? 0x1p-22 : 0x1p-44) *
                          std::max(std::abs(guess.origin), std::abs(coordinate(length - 1)));
  for (Index i = 0; i < length; ++i) {
    if (!(std::abs(guess.origin + static_cast<double>(i) * guess.spacing - coordinate(i)) <= rounding))
      return std::nullopt;
  }
  return guess.spacing == 0 ? std::nullopt : std::optional(guess);
}

bool Axis::has_coordinates_of(const Axis& other) const {
  if (unit != other.unit || picked_by != other.picked_by) return false;
  if (!listed && !other.listed) return even == other.even;
  if (listed == other.listed) return true;
  if ((!listed && !even) || (!other.listed && !other.even)) return false;
  if (listed && other.listed && listed->shape() != other.listed->shape()) return false;
  // One file may hold a grid in float32, and another in float64.
  const auto is_single = [](const Axis& axis) { return axis.listed && axis.listed->dtype() == SLABFLOW_FLOAT32; };
  const double tolerance = is_single(*this) || is_single(other) ? 0x1p-23 : 0x1p-50;
  // Integers have not been rounded, and counts of nanoseconds may differ by less than that tolerance.
  const auto is_whole = [](const Axis& axis) { return axis.listed && !is_real(axis.listed->dtype()); };
  const bool are_whole = is_whole(*this) && is_whole(other);
  for (Index i = 0; i < (listed ? listed : other.listed)->shape()[0]; ++i) {
    const bool agree = are_whole ? listed->exact(i) == other.listed->exact(i)
                                 : std::abs(coordinate(i) - other.coordinate(i)) <= tolerance * std::abs(coordinate(i));
    if (!agree) return false;
  }
  return true;
}

Axis Axis::sampled(double first, double step, Index length) const {
  const Index own_length = listed ? listed->shape()[0] : length;
  if (first == 0 && step == 1 && length == own_length) return *this;
  if (!has_coordinates()) return name_only();
  const double last = first + step * static_cast<double>(length - 1);
  const bool is_inside = std::min(first, last) >= 0 && std::max(first, last) <= static_cast<double>(own_length - 1);
  Axis result = *this;
  if (even || !is_inside) {
    const std::optional<EvenSpacing> grid = as_even();
    if (!grid) return name_only();
    result.listed.reset();
    result.even = {grid->spacing * step, grid->origin + first * grid->spacing};
    return result;
  }
  if (length > most_coordinates) return name_only();
  const bool are_whole = first == std::floor(first) && step == std::floor(step);
  HostArray values(are_whole ? SLABFLOW_INT64 : SLABFLOW_FLOAT64, {length});
  for (Index i = 0; i < length; ++i) {
    const double position = first + step * static_cast<double>(i);
    const auto below = static_cast<Index>(position);
    const double rise = coordinate(std::min(below + 1, own_length - 1)) - coordinate(below);
    values.words()[i] =
        are_whole ? below : bits_as<Index>(coordinate(below) + (position - std::floor(position)) * rise);
  }
  if (are_whole) return picked(values, own_length);
  result.listed = std::make_shared<HostArray>(std::move(values));
  return result;
}

Axis Axis::picked(const HostArray& positions, Index own_length) const {
  const Index length = positions.shape().product();
  if (!has_coordinates() || length > most_coordinates) return name_only();
  HostArray values(listed ? listed->dtype() : SLABFLOW_FLOAT64, {length});
  const Index size = bytes_of(values.dtype());
  for (Index i = 0; i < length; ++i) {
    const Index position = positions.get<Index>(i) + (positions.get<Index>(i) < 0 ? own_length : 0);
    if (position < 0 || position >= own_length) return name_only();
    if (listed) std::memcpy(values.data() + i * size, listed->data() + position * size, size);
    if (!listed) values.words()[i] = bits_as<Index>(coordinate(position));
  }
  return {name, unit, attributes, std::nullopt, std::make_shared<HostArray>(std::move(values))};
}

int Annotation::axis_named(std::string_view name) const {
  const auto found = std::ranges::find(axes, name, &Axis::name);
  return name.empty() || found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

std::vector<std::string> Annotation::names() const {
  std::vector<std::string> all;
  for (const Axis& axis : axes) all.push_back(axis.name);
  return all;
}

std::string describe(const Annotation& annotation) {
  std::vector<std::string> axes;
  for (const Axis& axis : annotation.axes) {
    std::string detail = axis.unit;
    if (axis.even && axis.has_coordinates())
      detail = fmt::format("every {:.6g}{}{}", axis.even->spacing, axis.unit.empty() ? "" : " ", axis.unit);
    axes.push_back((axis.name.empty() ? "-" : axis.name) + (detail.empty() ? "" : " (" + detail + ")"));
  }
  std::vector<std::string> parts;
  if (!annotation.units.empty()) parts.push_back("in " + annotation.units);
  if (!std::ranges::all_of(annotation.axes, &Axis::is_blank))
    parts.push_back(fmt::format("axes {}", fmt::join(axes, ", ")));
  return fmt::to_string(fmt::join(parts, "; "));
}

void StatedAxes::apply_to(Annotation& annotation) const {
  for (size_t i = 0; i < annotation.axes.size(); ++i) {
    Axis& axis = annotation.axes[i];
    if (!names.empty()) axis.name = names[i];
    if (const std::optional<double> spacing = spacings.empty() ? std::nullopt : spacings[i]) {
      axis = {axis.name, axis.unit, {}, EvenSpacing{*spacing}};
      annotation.is_coordinate = false;
    }
    if (!units.empty()) axis.unit = units[i].value_or(axis.unit);
  }
}

}  // namespace slabflow
