#pragma once

#include <nlohmann/json.hpp>

#include "core/base/annotation.hpp"

namespace slabflow::cli {

/// Adds what is known to the description of an array: its `units`, and for its axes `dims`, `spacing` and `unit`.
inline void add_annotation(const Annotation& annotation, nlohmann::ordered_json& array) {
  if (!annotation.units.empty()) array["units"] = annotation.units;
  if (std::ranges::all_of(annotation.axes, &Axis::is_blank)) return;
  for (const Axis& axis : annotation.axes) {
    const std::optional<EvenSpacing> even = axis.has_coordinates() ? axis.as_even() : std::nullopt;
    array["dims"].push_back(axis.name);
    array["spacing"].push_back(even ? nlohmann::ordered_json(even->spacing) : nullptr);
    array["unit"].push_back(axis.unit);
  }
}

}  // namespace slabflow::cli
