#include "io/units.hpp"

#include <algorithm>
#include <array>

namespace slabflow {

const KnownUnit* known_unit(const std::string& spelling) {
  static constexpr std::array<KnownUnit, 17> units{{{"µm", "micrometer", "micron"},
                                                    {"Å", "angstrom", "\\u00C5"},
                                                    {"pm", "picometer", "pm"},
                                                    {"nm", "nanometer", "nm"},
                                                    {"mm", "millimeter", "mm"},
                                                    {"cm", "centimeter", "cm"},
                                                    {"m", "meter", "meter"},
                                                    {"km", "kilometer", "km"},
                                                    {"in", "inch", "inch"},
                                                    {"ps", "picosecond", "ps", true},
                                                    {"ns", "nanosecond", "ns", true},
                                                    {"µs", "microsecond", "us", true},
                                                    {"ms", "millisecond", "ms", true},
                                                    {"s", "second", "sec", true},
                                                    {"min", "minute", "min", true},
                                                    {"h", "hour", "hour", true},
                                                    {"d", "day", "day", true}}};
  // The last two are the Greek letter in place of the micro sign, and that sign in Latin-1.
  constexpr std::array micrometres{"um", "microns", "\\u00B5m", "μm", "\xb5m"};
  if (std::ranges::count(micrometres, spelling) > 0) return units.data();
  const auto* const found = std::ranges::find_if(units, [&](const KnownUnit& unit) {
    return spelling == unit.symbol || spelling == unit.word || spelling == unit.imagej ||
           spelling == std::string(unit.word) + "s";
  });
  return found == units.end() ? nullptr : found;
}

std::string unit_symbol(const std::string& spelling) {
  const KnownUnit* unit = known_unit(spelling);
  return unit != nullptr ? unit->symbol : spelling;
}

}  // namespace slabflow
