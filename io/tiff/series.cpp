#include "io/tiff/series.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::tif {
namespace {

/// The shape that tifffile has noted on a page.
std::optional<std::vector<Index>> noted_shape(const std::string& description) {
  std::string text = description;
  if (text.starts_with("shape=(") && text.ends_with(')'))
    text = "{\"shape\": [" + text.substr(7, text.size() - 8) + "]}";
  if (!text.starts_with('{')) return std::nullopt;
  const nlohmann::json note = nlohmann::json::parse(text, nullptr, false);
  if (!note.is_object() || !note.contains("shape") || !note["shape"].is_array()) return std::nullopt;
  std::vector<Index> lengths;
  for (const nlohmann::json& length : note["shape"])
    lengths.push_back(length.is_number_integer() ? length.get<Index>() : -1);
  return lengths;
}

/// Takes the next pages. Beyond 4 GiB, or to save space, only the first of them may be there.
void take_pages(Series& series, const std::vector<Page>& pages, size_t& next, bool may_be_one) {
  const size_t first = next;
  for (; next < pages.size() && std::ssize(series.pages) < series.page_count(); ++next) {
    if (next > first && may_be_one && noted_shape(pages[next].description)) break;
    if (next == first || !pages[next].is_preview) series.pages.push_back(next);
  }
  const bool is_one = may_be_one && series.pages.size() == 1 && pages[first].plain_at;
  if (std::ssize(series.pages) < series.page_count() && !is_one && series.problem.empty())
    series.problem = fmt::format("it should have {} pages, but has {}", series.page_count(), series.pages.size());
}

std::vector<Series> noted_series(const std::vector<Page>& pages) {
  std::vector<Series> all;
  for (size_t next = 0; next < pages.size();) {
    const Page& page = pages[next];
    if (page.is_preview && next > 0) {
      ++next;
      continue;
    }
    // Tools copy a description to pages that it does not describe.
    const std::optional<std::vector<Index>> lengths = noted_shape(page.description);
    if (!lengths || !all.emplace_back(Series::of(*lengths, page.form, "")).problem.empty()) return {};
    take_pages(all.back(), pages, next, page.description.find("\"truncated\": true") != std::string::npos);
  }
  return all;
}

Axis imagej_axis(char name, const Page& page, std::map<std::string, std::string>& fields) {
  const auto number = [&](const std::string& field, double otherwise) {
    return parse_number(fields[field]).value_or(HostArray::scalar(otherwise)).get<double>();
  };
  std::string unit = fields[name + std::string("unit")];
  if (name == 't') return image_axis(name, number("finterval", 0), unit.empty() ? "s" : unit);
  if (unit.empty()) unit = fields["unit"];
  if (name == 'c' || unit.empty() || unit == "pixel" || unit == "pixels") return image_axis(name, 0, "");
  // libtiff gives a resolution as a float32, which has only the first six digits of the spacing right.
  const std::string spacing = name == 'z' ? fmt::to_string(number("spacing", 1))
                                          : fmt::format("{:.6g}", 1.0 / page.resolution.at(name == 'x' ? 1 : 0));
  const double step = parse_number(spacing).value_or(HostArray::scalar(0.0)).get<double>();
  return image_axis(name, step, unit, 0 - step * number(name + std::string("origin"), 0));
}

std::vector<Series> imagej_series(const std::vector<Page>& pages) {
  std::map<std::string, std::string> fields = imagej_fields(pages[0].description);
  if (fields.empty()) return {};
  std::map<std::string, Index> counts;
  for (const char* name : {"images", "frames", "slices", "channels"}) {
    const std::optional<HostArray> count = parse_number(fields[name]);
    counts[name] = count ? std::clamp<Index>(count->get<Index>(), 1, highest<int32_t>) : 1;
  }
  const PageForm& form = pages[0].form;
  // Bio-Formats counts the colours within a page as channels, and each as an image.
  if (counts["channels"] == form.samples && (form.planar || counts["images"] == form.samples * std::ssize(pages))) {
    counts["images"] = std::max<Index>(counts["images"] / form.samples, 1);
    counts["channels"] = 1;
  }
  // The description names the fastest axis first.
  std::string order = lower_case(fields["order"]);
  order =
      std::ranges::is_permutation(order, std::string_view("czt")) ? std::string(order.rbegin(), order.rend()) : "tzc";
  std::vector<Index> lengths;
  std::string axes;
  for (const char name : order) {
    lengths.push_back(counts[name == 't' ? "frames" : (name == 'z' ? "slices" : "channels")]);
    if (lengths.back() > 1) axes += static_cast<char>(std::toupper(name));
  }
  if (axes.empty() && !form.planar) lengths = {counts["images"]};

  Series series = Series::of(stacked(lengths, form), form, axes.empty() ? "ImageJ" : "ImageJ, stacked along " + axes);
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] > 1) series.axes.push_back(imagej_axis(lengths.size() == 1 ? 'z' : order[i], pages[0], fields));
  }
  add_page_axes(form, imagej_axis('y', pages[0], fields), imagej_axis('x', pages[0], fields), series.axes);
  size_t next = 0;
  take_pages(series, pages, next, true);
  // Pages have been added by a tool that left the description alone.
  if (next < pages.size() && !pages[next].is_preview && pages[next].form == form) return {};
  return {series};
}

}  // namespace

std::map<std::string, std::string> imagej_fields(const std::string& description) {
  if (!description.starts_with("ImageJ=") && !description.starts_with("SCIFIO=")) return {};
  std::map<std::string, std::string> fields;
  for (const std::string& line : split(description, '\n')) {
    const std::vector<std::string> parts = split(line, '=');
    fields[parts[0]] = trimmed(parts.back());
  }
  return fields;
}

std::optional<Series> appended_series(const std::vector<Series>& all, const std::vector<Page>& pages) {
  if (all.size() < 2 || !noted_shape(pages[0].description)) return std::nullopt;
  const PageForm& form = pages[0].form;
  std::vector<Index> lengths{std::ssize(all)};
  std::ranges::copy(all[0].shape, std::back_inserter(lengths));
  Series stack = Series::of(lengths, form, "all series");
  for (const Series& series : all) {
    if (!series.problem.empty() || series.shape != all[0].shape || std::ssize(series.pages) != series.page_count() ||
        pages[series.pages[0]].form != form)
      return std::nullopt;
    std::ranges::copy(series.pages, std::back_inserter(stack.pages));
  }
  return stack;
}

std::vector<Index> stacked(const std::vector<Index>& lengths, const PageForm& form) {
  std::vector<Index> all;
  std::ranges::copy_if(lengths, std::back_inserter(all), [](Index length) { return length != 1; });
  std::ranges::copy(form.shape(), std::back_inserter(all));
  return all;
}

Series Series::of(const std::vector<Index>& lengths, const PageForm& form, std::string note) {
  Series series{{}, 0, {}, std::move(note), "its description does not fit its pages"};
  if (lengths.size() > max_axes)
    series.problem = fmt::format("the array has {} axes, but slabflow handles {} at most", lengths.size(), max_axes);
  if (lengths.size() > max_axes || !is_addressable(Coords(lengths)) || Coords(lengths).product() == 0) return series;
  const Coords page = form.shape();
  auto axis = static_cast<int>(lengths.size());
  for (int own = page.size(); own-- > 0;) {
    while (page[own] > 1 && axis > 0 && lengths[axis - 1] == 1) --axis;
    if (page[own] > 1 && (axis == 0 || lengths[--axis] != page[own])) return series;
  }
  series.shape = Coords(lengths);
  series.page_axis = axis;
  series.problem.clear();
  return series;
}

std::vector<Series> plain_series(const std::vector<Page>& pages) {
  const bool only_previews = std::ranges::all_of(pages, &Page::is_preview);
  std::vector<std::vector<size_t>> groups;
  for (size_t i = 0; i < pages.size(); ++i) {
    if (pages[i].is_preview && !only_previews) continue;
    const auto group =
        std::ranges::find(groups, pages[i].form, [&](const auto& members) { return pages[members[0]].form; });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(i);
  }
  std::vector<Series> all;
  for (std::vector<size_t>& group : groups) {
    const Page& first = pages[group[0]];
    const Index count = group.size() == 1 ? first.stacked_planes : std::ssize(group);
    all.push_back(Series::of(stacked({count}, first.form), first.form, ""));
    if (count > std::ssize(group) && !first.plain_at)
      all.back().problem = "it is a compressed MetaMorph stack; save it as plain TIFF";
    all.back().pages = std::move(group);
  }
  return all;
}

std::vector<Series> find_series(const std::vector<Page>& pages, const std::string& name) {
  std::vector<Series> all = noted_series(pages);
  if (all.empty()) all = ome_series(pages, name);
  if (all.empty()) all = imagej_series(pages);
  return all.empty() ? plain_series(pages) : all;
}

}  // namespace slabflow::tif
