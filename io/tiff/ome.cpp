// The images that OME-XML describes, and the page of each of their planes.
#include <fmt/core.h>

#include <filesystem>
#include <pugixml.hpp>

#include "core/base/text.hpp"
#include "io/tiff/series.hpp"

namespace slabflow::tif {
namespace {

constexpr size_t no_page = SIZE_MAX;

/// Whatever prefix the names have.
std::vector<pugi::xml_node> children(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& child : parent.children()) {
    const std::string_view own = child.name();
    if (own.substr(own.rfind(':') + 1) == name) found.push_back(child);
  }
  return found;
}

class OmeImage {
 public:
  OmeImage(const pugi::xml_node& root, const pugi::xml_node& pixels, const std::string& name)
      : pixels_(pixels), uuid_(root.attribute("UUID").value()), name_(std::filesystem::path(name).filename()) {
    // The order begins with XY, and goes from the fastest axis to the slowest.
    const std::string order = pixels.attribute("DimensionOrder").as_string("XYCZT");
    axes_.assign(order.rbegin(), order.rend() - std::min<Index>(2, std::ssize(order)));
  }

  Series series(const std::vector<Page>& pages) const {
    const std::vector<pugi::xml_node> runs = children(pixels_, "TiffData");
    const auto own = std::ranges::find_if(runs, [&](const pugi::xml_node& run) { return is_here(run); });
    const PageForm& form =
        pages[std::min<size_t>(own == runs.end() ? 0 : own->attribute("IFD").as_uint(), pages.size() - 1)].form;
    std::vector<Index> lengths;
    std::string shown;
    for (const char axis : axes_) {
      const Index size = pixels_.attribute(fmt::format("Size{}", axis).c_str()).as_uint(1);
      lengths.push_back(axis == 'C' ? ceil_div(size, form.samples) : size);
      if (lengths.back() > 1) shown += axis;
    }
    Series series = Series::of(stacked(lengths, form), form, shown.empty() ? "OME" : "OME, stacked along " + shown);
    if (!series.problem.empty()) return series;
    for (const char name : shown) series.axes.push_back(axis_named(name));
    add_page_axes(form, axis_named('Y'), axis_named('X'), series.axes);
    if (!std::ranges::all_of(runs, [&](const pugi::xml_node& run) { return is_here(run); })) {
      series.problem = "its OME image is spread over several files, which slabflow does not read as one";
    } else if (series.page_count() > std::ssize(pages) || !place_pages(runs, lengths, pages.size(), series)) {
      series.problem = fmt::format("some of the {} planes of its OME image are missing", series.page_count());
    }
    return series;
  }

 private:
  Axis axis_named(char capital) const {
    const std::string field = capital == 'T' ? "TimeIncrement" : std::string("PhysicalSize") + capital;
    return image_axis(lower_case({&capital, 1})[0], pixels_.attribute(field.c_str()).as_double(),
                      pixels_.attribute((field + "Unit").c_str()).as_string(capital == 'T' ? "s" : "µm"));
  }

  bool is_here(const pugi::xml_node& run) const {
    const std::vector<pugi::xml_node> file = children(run, "UUID");
    return file.empty() || (!uuid_.empty() && file[0].text().get() == uuid_) ||
           file[0].attribute("FileName").value() == name_;
  }

  bool place_pages(const std::vector<pugi::xml_node>& runs, const std::vector<Index>& lengths, size_t count,
                   Series& series) const {
    series.pages.assign(series.page_count(), no_page);
    for (const pugi::xml_node& run : runs.empty() ? std::vector{pugi::xml_node()} : runs) {
      size_t plane = 0;
      for (size_t i = 0; i < axes_.size(); ++i)
        plane = plane * lengths[i] + run.attribute(fmt::format("First{}", axes_[i]).c_str()).as_uint();
      size_t page = run.attribute("IFD").as_uint();
      size_t planes = run.attribute("PlaneCount")
                          .as_uint(run.attribute("NumPlanes").as_uint(run.attribute("IFD").empty() ? count : 1));
      for (; planes > 0 && plane < series.pages.size() && page < count; --planes) series.pages[plane++] = page++;
    }
    return std::ranges::count(series.pages, no_page) == 0;
  }

  pugi::xml_node pixels_;
  std::string uuid_;
  std::string name_;
  std::string axes_;
};

}  // namespace

std::vector<Series> ome_series(const std::vector<Page>& pages, const std::string& name) {
  pugi::xml_document document;
  if (!trimmed(pages[0].description).ends_with("OME>") || !document.load_string(pages[0].description.c_str()))
    return {};
  const pugi::xml_node root = document.document_element();
  std::vector<Series> all;
  for (const pugi::xml_node& image : children(root, "Image")) {
    for (const pugi::xml_node& pixels : children(image, "Pixels"))
      all.push_back(OmeImage(root, pixels, name).series(pages));
  }
  return all;
}

}  // namespace slabflow::tif
