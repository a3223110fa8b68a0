#include "io/zarr/ome.hpp"

#include <numeric>

#include "core/base/text.hpp"
#include "io/units.hpp"
#include "io/zarr/layout.hpp"
#include "io/zarr/zarr.hpp"

namespace slabflow::zarr {
namespace {

/// The roles of axes, in the order in which an image must have them.
enum class Role { time, channel, space };

Role role_of(const std::string& name) {
  if (name == "t" || name == "time") return Role::time;
  return name == "c" || name == "channel" ? Role::channel : Role::space;
}

/// Gives the first entry of a group's `multiscales`, or null if there is none. GeoZarr has an attribute of that name
/// too, which is an object and describes no axes.
Json multiscale_of(const Entry& group) {
  const Json& holder = group.attributes.contains("ome") ? group.attributes["ome"] : group.attributes;
  const Json all = holder.contains("multiscales") ? holder["multiscales"] : Json();
  return all.is_array() && !all.empty() && all[0].contains("datasets") ? all[0] : Json();
}

/// slabflow knows an axis of time or channels by its name, so one that the file calls otherwise becomes t or c.
std::string name_by_role(const Json& axis) {
  if (!axis.is_object()) return axis;
  const std::string name = axis.at("name");
  const Json type = axis.value("type", Json());
  if (type == "time" && role_of(name) != Role::time) return "t";
  return type == "channel" && role_of(name) != Role::channel ? "c" : name;
}

void apply_transformations(const Json& owner, std::vector<Axis>& axes) {
  for (const Json& step : owner.value("coordinateTransformations", Json::array())) {
    for (size_t number = 0; number < axes.size(); ++number) {
      EvenSpacing& even = *axes[number].even;
      const double scale = step.contains("scale") ? step["scale"].at(number).get<double>() : 1;
      const double shift = step.contains("translation") ? step["translation"].at(number).get<double>() : 0;
      even = {even.spacing * scale, even.origin * scale + shift};
    }
  }
}

/// Names what has no name, and puts the axes in the order of their roles.
void arrange_axes(SavedArray& image) {
  std::vector<Axis>& axes = image.annotation.axes;
  const std::string usual = has_colours(image) && axes.size() < 5 ? "tzyxc" : "tczyx";
  if (axes.size() < 2 || axes.size() > usual.size())
    refuse({}, "an OME-Zarr image has 2 to 5 axes, but '{}' is {}", image.name, describe(image.shape));
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    // TIFF calls the axis of colours s, wherever it stands.
    if (axes[axis].name == "s") axes[axis].name = "c";
    if (axes[axis].name.empty()) axes[axis].name = usual[usual.size() - axes.size() + axis];
  }
  const auto count = [&](Role role) {
    return std::ranges::count(axes, role, [](const Axis& axis) { return role_of(axis.name); });
  };
  const auto is_repeated = [&](const Axis& axis) { return std::ranges::count(axes, axis.name, &Axis::name) > 1; };
  if (count(Role::time) > 1 || count(Role::channel) > 1 || count(Role::space) < 2 || count(Role::space) > 3 ||
      std::ranges::any_of(axes, is_repeated)) {
    refuse({},
           "an OME-Zarr image has 2 or 3 axes of space, and may have t and c, but '{}' has {}; name them with 'dims'",
           image.name, fmt::join(image.annotation.names(), ", "));
  }
  std::vector<double> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](double axis) { return role_of(axes[static_cast<size_t>(axis)].name); });
  if (std::ranges::is_sorted(order)) return;
  const SavedArray given = image;
  image.derivation = {"transpose", {image.name}, "axes", order};
  for (int axis = 0; axis < image.shape.size(); ++axis) {
    axes[axis] = given.annotation.axes[static_cast<size_t>(order[axis])];
    image.shape[axis] = given.shape[static_cast<int>(order[axis])];
  }
}

Index longest_in_space(const SavedArray& level) {
  Index longest = 0;
  for (int axis = 0; axis < level.shape.size(); ++axis) {
    if (role_of(level.annotation.axes[axis].name) == Role::space) longest = std::max(longest, level.shape[axis]);
  }
  return longest;
}

SavedArray halved(const SavedArray& level, bool has_labels) {
  SavedArray next = level;
  std::vector<double> factors;
  std::string selection;
  for (int number = 0; number < level.shape.size(); ++number) {
    Axis& axis = next.annotation.axes[number];
    const Index factor = role_of(axis.name) == Role::space && level.shape[number] > 1 ? 2 : 1;
    const Index length = next.shape[number] /= factor;
    axis = axis.sampled(has_labels || factor == 1 ? 0 : 0.5, factors.emplace_back(factor), length);
    selection += fmt::format(":{}:{},", length * factor, factor);
  }
  next.derivation = has_labels ? Derivation{"select", {level.name}, "select", {}, selection}
                               : Derivation{"bin", {level.name}, "factor", factors};
  return next;
}

}  // namespace

std::string finest_level(const Entry& group) {
  const Json multiscale = multiscale_of(group);
  return multiscale.is_null() ? "" : multiscale.at("datasets").at(0).at("path");
}

std::vector<Axis> axes_of_level(const Entry& group, const std::string& path) {
  const Json multiscale = multiscale_of(group);
  std::vector<Axis> axes;
  if (!multiscale.contains("axes")) return axes;
  for (const Json& level : multiscale.at("datasets")) {
    if (level.at("path") != path) continue;
    for (const Json& axis : multiscale["axes"]) {
      const Json unit = axis.is_object() ? axis.value("unit", Json()) : Json();
      axes.push_back({name_by_role(axis), unit.is_string() ? unit_symbol(unit) : "", {}, EvenSpacing{}});
    }
    apply_transformations(level, axes);
    apply_transformations(multiscale, axes);
    break;
  }
  // Every axis must have a scale, so 1 with no unit says nothing.
  for (Axis& axis : axes) {
    if (axis.unit.empty() && axis.even == EvenSpacing{}) axis.even.reset();
  }
  return axes;
}

FormatSchema image_options() {
  FormatSchema schema = output_options();
  schema.push_back({.name = "levels", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 1, .maximum = 32});
  schema.push_back({.name = "labels", .kind = SLABFLOW_OPTION_FLAG});
  return schema;
}

void lay_out_image(OutputSpec& output) {
  constexpr Index tile_edge = 512;
  if (output.arrays.size() > 1)
    refuse({}, "an OME-Zarr store holds one image, so '{}' and '{}' each need a store of their own",
           output.arrays[0].name, output.arrays[1].name);
  SavedArray& image = output.arrays[0];
  if (image.bound || image.shape.product() == 0)
    refuse({}, "the shape of an OME-Zarr image must be known before the run, and not be empty");
  arrange_axes(image);
  for (Axis& axis : image.annotation.axes) {
    const std::optional<EvenSpacing> even = axis.as_even();
    if (axis.listed && !even && role_of(axis.name) != Role::channel)
      output.warnings.push_back(
          fmt::format("the coordinates of '{}' are not evenly spaced, so OME-Zarr cannot hold them", axis.name));
    axis = {axis.name, even ? axis.unit : "", {}, even.value_or(EvenSpacing{})};
  }
  const auto levels = static_cast<size_t>(output.options.number("levels", 0));
  while (levels == 0 ? longest_in_space(output.arrays.back()) > tile_edge : output.arrays.size() < levels) {
    if (longest_in_space(output.arrays.back()) == 1)
      refuse({}, "the image has shrunk to one element after {} levels, so it cannot have {}; lower 'levels'",
             output.arrays.size(), levels);
    output.arrays.push_back(halved(output.arrays.back(), output.options.number("labels", 0) != 0));
    output.arrays.back().name = fmt::format("{}.level_{}", output.arrays[0].name, output.arrays.size() - 1);
  }
  for (size_t level = 0; level < output.arrays.size(); ++level) output.arrays[level].path = fmt::format("/{}", level);
  // One block makes its share of every level, which must be whole chunks. So coarser levels have smaller ones.
  constexpr Index least_edge = 64;
  Index edge = 2 * tile_edge;
  choose_chunks(output, [&](const SavedArray& level) {
    Coords tile = Coords::filled(level.shape.size(), 1);
    tile[tile.size() - 1] = tile[tile.size() - 2] = edge = std::max(edge / 2, least_edge);
    return tile;
  });
}

Json image_attributes(const OutputSpec& output, int version) {
  Json multiscale{{"name", output.arrays[0].name}};
  for (const Axis& axis : output.arrays[0].annotation.axes) {
    const Role role = role_of(axis.name);
    Json own{{"name", axis.name}, {"type", std::array{"time", "channel", "space"}.at(static_cast<size_t>(role))}};
    if (const KnownUnit* unit = known_unit(axis.unit);
        unit != nullptr && role != Role::channel && unit->is_time == (role == Role::time))
      own["unit"] = unit->word;
    multiscale["axes"].push_back(own);
  }
  for (const SavedArray& level : output.arrays) {
    Json scale{{"type", "scale"}};
    Json translation{{"type", "translation"}};
    for (const Axis& axis : level.annotation.axes) {
      scale["scale"].push_back(axis.even->spacing);
      translation["translation"].push_back(axis.even->origin);
    }
    multiscale["datasets"].push_back(
        {{"path", level.path.substr(1)}, {"coordinateTransformations", {scale, translation}}});
  }
  if (version == 3) return {{"ome", {{"version", "0.5"}, {"multiscales", Json::array({multiscale})}}}};
  multiscale["version"] = "0.4";
  return {{"multiscales", Json::array({multiscale})}};
}

}  // namespace slabflow::zarr
