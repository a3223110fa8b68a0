#include "io/png/panel.hpp"

#include "core/base/text.hpp"
#include "core/job/tree.hpp"
#include "io/value_scale.hpp"

namespace slabflow::png {
namespace {

/// The labels are the last array, and an image may come before them. The scalars of their step are left out.
void check_labels(Panel& panel) {
  if (!panel.steps.empty())
    std::erase_if(panel.arrays, [](const SavedArray& array) { return array.name.ends_with(".count"); });
  const SavedArray& labels = panel.arrays.back();
  if (panel.is_tree() || panel.arrays.size() > 2)
    refuse({}, "with 'labels', a .png file shows an array of labels, or an image and then the labels that lie over it");
  if (is_real(labels.dtype))
    refuse({}, "with 'labels', the last array to save must hold integer labels, but '{}' is {}", labels.name,
           name_of(labels.dtype));
  const SavedArray& image = panel.arrays[0];
  if (image.shape != labels.shape &&
      !(has_colours(image) && Coords(std::span(image.shape.data(), image.shape.size() - 1)) == labels.shape))
    refuse({}, "the labels '{}' have the shape {}, so they cannot be drawn over '{}', which has the shape {}",
           labels.name, describe(labels.shape), image.name, describe(image.shape));
}

int axis_called(const Tree& entry, const std::vector<Axis>& axes, int count) {
  if (const int named = Annotation{axes}.axis_named(entry.key); named >= 0 && named < count) return named;
  const std::optional<HostArray> number = parse_number(entry.key);
  if (!number || is_real(number->dtype()) || number->exact() < -count || number->exact() >= count)
    refuse(entry.key_where, "the array has no axis '{}'", entry.key);
  return (number->get<int>() + count) % count;
}

/// For each axis, the index that the option `plane` fixes.
std::vector<std::optional<Index>> fixed_indices(const FormatOptions& options, const Coords& shape,
                                                const std::vector<Axis>& axes) {
  std::vector<std::optional<Index>> indices(shape.size());
  const FormatValue* given = options.given(plane_option.name);
  if (given == nullptr) return indices;
  const Tree& plane = *given->tree;
  const auto fix = [&](int axis, const std::string& text) {
    if (axis >= shape.size())
      refuse(plane.where, "'plane' has more indices than the array has axes; the array's shape is {}", describe(shape));
    if (trimmed(text) == ":") return;
    const std::optional<HostArray> number = parse_number(trimmed(text));
    if (!number || is_real(number->dtype()))
      refuse(plane.where,
             "'plane' takes indices, as in 100, \":, 64\" or {{y: 64}}, but has '{}'; write a param as ${{name}}",
             text);
    if (number->exact() < -shape[axis] || number->exact() >= shape[axis])
      refuse(plane.where, "there is no plane {} along axis {}, whose length is {}", number->text(), axis, shape[axis]);
    indices[axis] = (number->get<Index>() + shape[axis]) % shape[axis];
  };
  int next = 0;
  for (const Tree& item : plane.items)
    fix(plane.is_map() ? axis_called(item, axes, shape.size()) : next++, item.as_text("an index"));
  for (const std::string& text : plane.items.empty() ? split(plane.text, ',') : std::vector<std::string>{})
    fix(next++, text);
  if (std::ranges::all_of(indices, &std::optional<Index>::has_value))
    refuse(plane.where,
           "'plane' picks an index along every axis of the array, whose shape is {}, and leaves no axis to show; write "
           "':' for the axes of the picture",
           describe(shape));
  return indices;
}

struct Sampling {
  std::string selection;
  Index stride = 1;
};

/// A picture shows the last two axes that are not fixed, and the middle of the others.
Sampling sampling_of(const Panel& panel, const Coords& shape, const std::vector<Axis>& axes) {
  std::vector<std::optional<Index>> indices = fixed_indices(panel.options, shape, axes);
  Sampling sampling;
  for (int axis = shape.size() - 1, shown = 0; axis >= 0; --axis) {
    if (indices[axis]) continue;
    if (++shown > 2) indices[axis] = shape[axis] / 2;
    if (shown <= 2) sampling.stride = std::max(sampling.stride, ceil_div(shape[axis], panel.most_samples));
  }
  for (const std::optional<Index>& index : indices)
    sampling.selection += index ? fmt::format("{},", *index) : fmt::format("::{},", sampling.stride);
  return sampling;
}

}  // namespace

void Panel::lay_out() {
  static_cast<void>(ValueScale(options));
  if (has_labels()) check_labels(*this);
  const std::string owner = is_tree() ? steps[0].name + "." : arrays[0].name;
  for (const SavedArray& array : arrays) {
    if (has_labels() || (is_tree() ? array.name.starts_with(owner) : array.name == owner)) continue;
    refuse({}, "a .png file shows one array or one refine step, so '{}' needs a file of its own", array.name);
  }
  const Coords shape = is_tree() ? steps[0].input_shape : arrays[0].shape;
  if (shape.empty() || shape.product() == 0)
    refuse({}, "'{}' is {}, which makes no picture; a picture needs an array with at least one axis and one element",
           arrays[0].name, describe(shape));
  if (is_tree()) arrays = {{owner + "image", SLABFLOW_BOOL, {}}, {owner + "level", SLABFLOW_BOOL, {}}};
  const bool is_rgb = !is_tree() && has_colours(arrays[0]) && !(has_labels() && arrays.back().shape == shape);
  const Coords without_colours(std::span(shape.data(), shape.size() - (is_rgb ? 1 : 0)));
  const Sampling sampling =
      sampling_of(*this, without_colours, is_tree() ? steps[0].input_axes : arrays[0].annotation.axes);
  if (is_rgb && std::ranges::count(sampling.selection, ':') < 4)
    refuse({}, "for a colour image, 'plane' must leave two axes to show besides the colours");
  for (SavedArray& array : arrays) array.selection = sampling.selection;
}

Index Panel::tree_stride() const { return sampling_of(*this, steps[0].input_shape, steps[0].input_axes).stride; }

Index columns_for(size_t panels) { return static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(panels)))); }

std::vector<Panel> panels_of(const OutputSpec& output) {
  if (output.compared.empty()) return {{output.arrays, output.steps, output.options}};
  const Index edge = std::min(longest_edge / 2, 2 * longest_edge / columns_for(output.compared.size()));
  std::vector<Panel> panels;
  for (const SweepPoint& point : output.compared) {
    Panel& panel = panels.emplace_back(Panel{{}, {}, output.compared_options[panels.size()], edge});
    const auto is_own = [prefix = point.prefix()](const auto& saved) { return saved.name.starts_with(prefix); };
    std::ranges::copy_if(output.arrays, std::back_inserter(panel.arrays), is_own);
    std::ranges::copy_if(output.steps, std::back_inserter(panel.steps), is_own);
  }
  return panels;
}

}  // namespace slabflow::png
