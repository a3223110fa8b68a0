#include "io/tiff/calibration.hpp"

#include <bit>
#include <pugixml.hpp>
#include <sstream>

#include "io/units.hpp"

namespace slabflow::tif {
namespace {

class Image {
 public:
  explicit Image(const SavedArray& array) : array_(array) {
    for (const Axis& axis : array.annotation.axes) order_ += axis.name.size() == 1 ? axis.name[0] : '?';
  }

  bool has_image_axes() const { return !order_.empty() && order_.find_first_not_of("tczyx") == std::string::npos; }

  /// Why it would not be read back in its shape and type. Empty if it would.
  std::string obstacle(bool as_ome) const {
    const DType dtype = array_.dtype;
    if (!order_.ends_with("yx") || has_colours(array_)) return "its last axes must be y and x";
    const auto place = [](char name) { return std::string_view("tzcyx").find(name); };
    if (std::ranges::any_of(order_, [&](char name) { return std::ranges::count(order_, name) > 1; }))
      return "two of its axes have the same name";
    if (!as_ome && !std::ranges::is_sorted(order_, {}, place)) return "its axes must be in the order t, z, c, y, x";
    if (std::count(array_.shape.begin(), array_.shape.end() - 2, 1) > 0) return "an axis of length 1 would be lost";
    const bool has_type = as_ome ? bytes_of(dtype) < 8 || is_real(dtype)
                                 : dtype == SLABFLOW_BOOL || dtype == SLABFLOW_UINT8 || dtype == SLABFLOW_UINT16 ||
                                       dtype == SLABFLOW_FLOAT32;
    return has_type ? "" : fmt::format("that format has no type {}", name_of(dtype));
  }

  Description for_imagej() const {
    Description description{fmt::format("ImageJ=1.53t\nimages={}\n", length('t') * length('z') * length('c'))};
    const auto add = [&](const std::string& name, const auto& value) {
      description.text += fmt::format("{}={}\n", name, value);
    };
    for (const auto& [name, field] : {std::pair('c', "channels"), {'z', "slices"}, {'t', "frames"}}) {
      if (length(name) > 1) add(field, length(name));
    }
    if (order_.size() > 2) add("hyperstack", "true");
    if (length('c') > 1) add("mode", "grayscale");
    for (const char name : {'x', 'y', 'z', 't'}) {
      const std::optional<EvenSpacing> even = spacing(name);
      if (!even) continue;
      const KnownUnit* known = known_unit(axis(name).unit);
      std::string unit = known != nullptr ? known->imagej : axis(name).unit;
      std::erase_if(unit, [](char c) { return c == '\n' || c == '='; });
      // ImageJ heeds no spacing that has no unit.
      add(name == 'x' ? "unit" : name + std::string("unit"), unit.empty() ? "unit" : unit);
      if (name == 'z' || name == 't') add(name == 'z' ? "spacing" : "finterval", even->spacing);
      if (name == 'y' || name == 'x') description.resolution.at(name == 'x' ? 1 : 0) = 1 / even->spacing;
      if (name != 't' && even->origin != 0) add(name + std::string("origin"), -even->origin / even->spacing);
    }
    return description;
  }

  Description for_ome() const {
    pugi::xml_document document;
    pugi::xml_node root = document.append_child("OME");
    root.append_attribute("xmlns") = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
    pugi::xml_node image = root.append_child("Image");
    image.append_attribute("ID") = "Image:0";
    image.append_attribute("Name") = array_.name.c_str();
    pugi::xml_node pixels = image.append_child("Pixels");
    const auto set = [&](const std::string& name, const auto& value) {
      pixels.append_attribute(name.c_str()) = fmt::to_string(value).c_str();
    };
    std::string fastest_first;
    for (const char name : std::string(order_.rbegin(), order_.rend()) + "czt") {
      const auto capital = static_cast<char>(name - 'a' + 'A');
      if (fastest_first.find(capital) != std::string::npos) continue;
      fastest_first += capital;
      set(std::string("Size") + capital, length(name));
      const std::optional<EvenSpacing> even = spacing(name);
      if (!even || name == 'c') continue;
      const std::string field = name == 't' ? "TimeIncrement" : std::string("PhysicalSize") + capital;
      const KnownUnit* unit = known_unit(axis(name).unit);
      const bool has_unit = unit != nullptr && unit->is_time == (name == 't');
      // Without a unit, readers would take seconds or micrometres.
      if (!has_unit && name == 't') continue;
      set(field, even->spacing);
      set(field + "Unit", has_unit ? unit->symbol : "reference frame");
    }
    const DType dtype = array_.dtype == SLABFLOW_BOOL ? SLABFLOW_UINT8 : array_.dtype;
    set("ID", "Pixels:0");
    set("DimensionOrder", fastest_first);
    set("Type", is_real(dtype) ? (dtype == SLABFLOW_FLOAT32 ? "float" : "double") : name_of(dtype));
    set("BigEndian", std::endian::native == std::endian::big);
    for (Index number = 0; number < length('c'); ++number) {
      pugi::xml_node channel = pixels.append_child("Channel");
      channel.append_attribute("ID") = fmt::format("Channel:0:{}", number).c_str();
      channel.append_attribute("SamplesPerPixel") = 1;
    }
    pugi::xml_node pages = pixels.append_child("TiffData");
    pages.append_attribute("IFD") = 0;
    pages.append_attribute("PlaneCount") = static_cast<unsigned>(length('t') * length('z') * length('c'));
    std::ostringstream text;
    document.save(text, "", pugi::format_raw);
    return {text.str()};
  }

  /// The name of the first axis whose coordinates neither format can hold, or 0.
  char uneven_axis() const {
    const auto found = std::ranges::find_if(
        order_, [&](char name) { return name != 'c' && axis(name).has_coordinates() && !spacing(name); });
    return found == order_.end() ? '\0' : *found;
  }

 private:
  bool has(char name) const { return order_.find(name) != std::string::npos; }
  Index length(char name) const { return has(name) ? array_.shape[static_cast<int>(order_.find(name))] : 1; }
  const Axis& axis(char name) const { return array_.annotation.axes.at(order_.find(name)); }
  /// Neither format has a direction, so a flipped axis starts at 0.
  std::optional<EvenSpacing> spacing(char name) const {
    const std::optional<EvenSpacing> even = has(name) ? axis(name).as_even() : std::nullopt;
    return even && even->spacing < 0 ? EvenSpacing{-even->spacing} : even;
  }

  const SavedArray& array_;
  std::string order_;
};

}  // namespace

Axis image_axis(char name, double spacing, const std::string& unit, double origin) {
  Axis axis{std::string(1, name)};
  if (!(spacing > 0 && spacing < HUGE_VAL)) return axis;
  axis.even = {spacing, origin};
  if (unit != "unit" && unit != "reference frame") axis.unit = unit_symbol(unit);
  return axis;
}

void add_page_axes(const PageForm& form, Axis y, Axis x, std::vector<Axis>& axes) {
  if (form.planar) axes.push_back({"s"});
  axes.push_back(std::move(y));
  axes.push_back(std::move(x));
  if (form.samples > 1 && !form.planar) axes.push_back({"s"});
}

Description description_of(const SavedArray& array, bool as_ome) {
  const Image image(array);
  const char* format = as_ome ? "OME-TIFF" : "an ImageJ hyperstack";
  const std::string obstacle = image.has_image_axes()
                                   ? image.obstacle(as_ome)
                                   : "its axes must be among t, c, z, y and x, which 'dims' can name";
  if (obstacle.empty()) {
    Description description = as_ome ? image.for_ome() : image.for_imagej();
    if (const char uneven = image.uneven_axis(); uneven != '\0')
      description.loss =
          fmt::format("the coordinates of '{}' are not evenly spaced, so {} cannot hold them", uneven, format);
    return description;
  }
  Description plain{fmt::format("{{\"shape\": [{}]}}", fmt::join(array.shape, ", "))};
  if (as_ome || image.has_image_axes())
    plain.loss = fmt::format("'{}' is saved as plain TIFF with no calibration, since {} cannot hold it: {}", array.name,
                             format, obstacle);
  return plain;
}

}  // namespace slabflow::tif
