#include "io/dimensions.hpp"

namespace slabflow {
namespace {

bool is_at_or_below(const std::string& path, const std::string& group) {
  return path == group || path.starts_with(group + "/");
}

}  // namespace

std::map<std::string, std::string> Dimension::attributes() const {
  std::map<std::string, std::string> all = axis.attributes;
  if (!axis.unit.empty()) all["units"] = axis.unit;
  return all;
}

std::map<std::string, std::string> attributes_for(const Annotation& annotation) {
  std::map<std::string, std::string> all{
      {"units", annotation.units}, {"long_name", annotation.long_name}, {"calendar", annotation.calendar}};
  std::erase_if(all, [](const auto& entry) { return entry.second.empty(); });
  if (annotation.is_coordinate) all.merge(Dimension{"", 0, annotation.axes[0]}.attributes());
  return all;
}

void flatten_paths(OutputSpec& output) {
  for (SavedArray& array : output.arrays) {
    if (!array.path.empty()) continue;
    array.path = "/" + array.name;
    std::ranges::replace(array.path, '.', '_');
  }
}

void check_paths(const OutputSpec& output) {
  std::map<std::string, std::string> owners{{"/slabflow/", "the record of the run"}};
  for (const SavedArray& array : output.arrays) {
    const auto [own, is_new] = owners.emplace(array.stored_path() + "/", "'" + array.name + "'");
    if (!is_new)
      refuse({}, "'{}' would be saved at {}, and so would {}; give each a path of its own", array.name,
             array.stored_path(), own->second);
  }
  // In this order, what lies below a path follows it at once.
  for (auto above = owners.begin(), below = std::next(above); below != owners.end(); above = below++) {
    if (below->first.starts_with(above->first))
      refuse({}, "{} would be saved inside {}; give it a path outside that one", below->second, above->second);
  }
}

Dimensions::Place Dimensions::place_of(const Dimension& dimension) const {
  const std::string path = "/" + dimension.name;
  if (dimension.name == "slabflow") return Place::taken;
  for (const SavedArray& array : arrays_) {
    if (!is_at_or_below(array.stored_path(), path)) continue;
    if (array.stored_path() != path || array.shape != Coords{dimension.length}) return Place::taken;
    const Axis& own = array.annotation.axes[0];
    const bool is_same = own.name == dimension.axis.name && own.has_coordinates_of(dimension.axis);
    return is_same && (array.annotation.is_coordinate || !own.has_coordinates()) ? Place::holds_coordinates
                                                                                 : Place::taken;
  }
  return look_(dimension);
}

std::vector<size_t> Dimensions::add(const SavedArray& array) {
  std::vector<size_t> positions;
  for (int number = 0; number < array.shape.size(); ++number) {
    const Axis& axis = array.annotation.axes.at(number);
    const std::string stem = axis.name.empty() ? fmt::format("dim_{}", number) : axis.name;
    for (int attempt = 1; std::ssize(positions) == number; ++attempt) {
      Dimension wanted{attempt == 1 ? stem : fmt::format("{}_{}", stem, attempt), array.shape[number], axis};
      const auto position = static_cast<size_t>(std::ranges::find(all_, wanted.name, &Dimension::name) - all_.begin());
      if (position == all_.size()) {
        const Place place = place_of(wanted);
        if (place == Place::taken) continue;
        wanted.has_array = place == Place::holds_coordinates;
        all_.push_back(wanted);
      }
      const Dimension& known = all_[position];
      if (known.length == wanted.length && known.axis.has_coordinates_of(axis) &&
          std::ranges::count(positions, position) == 0)
        positions.push_back(position);
    }
  }
  return positions;
}

}  // namespace slabflow
