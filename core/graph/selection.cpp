#include "core/graph/selection.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow {
namespace {

std::optional<Index> parse_index(std::string_view text) {
  text = trimmed(text);
  if (text.empty() || text == "None") return std::nullopt;
  const std::optional<HostArray> number = parse_number(text);
  if (!number || is_real(number->dtype()))
    refuse({}, "'{}' in the selection is not a whole number{}", text,
           number ? "" : "; to use a param in a selection, write it as ${name}");
  return number->get<Index>();
}

void add_axis(Selection& selection, Index length, Index bound) {
  if (selection.shape.size() == max_axes) refuse({}, "the selection has more than {} axes", max_axes);
  selection.shape.push_back(length);
  selection.bound.push_back(bound);
}

/// A range as it is written, start:stop:step.
struct Slice {
  std::optional<Index> start;
  std::optional<Index> stop;
  Index step = 1;

  /// The place of a start or a stop on an axis of this length. Going backwards, a slice ends before index 0 at the
  /// latest.
  Index placed(Index index, Index length) const {
    const Index least = step > 0 ? 0 : -1;
    return std::clamp(index < 0 ? index + length : index, least, least + length);
  }
  Index first(Index length) const { return start ? placed(*start, length) : step > 0 ? 0 : length - 1; }
  Index count(Index length) const {
    const Index end = stop ? placed(*stop, length) : step > 0 ? length : -1;
    return ceil_div(std::max<Index>(step > 0 ? end - first(length) : first(length) - end, 0), std::abs(step));
  }
  /// The greatest count on any axis up to this length. A slice such as -5:6 shrinks as the axis grows, once the axis
  /// has passed one of its ends.
  Index greatest_count(Index length) const {
    Index greatest = count(length);
    for (const Index end : {start.value_or(0), stop.value_or(0)}) {
      const Index turn = std::abs(std::clamp(end, -length, length));
      for (const Index near : {turn - 1, turn, turn + 1})
        greatest = std::max(greatest, count(std::clamp<Index>(near, 0, length)));
    }
    return greatest;
  }
};

void add_slice(Selection& selection, const std::string& item, Index length) {
  const std::vector<std::string> parts = split(item, ':');
  if (parts.size() > 3)
    refuse({}, "'{}' in the selection has too many colons; a range is written start:stop:step", item);
  const Index step = parts.size() == 3 ? parse_index(parts[2]).value_or(1) : 1;
  if (step == 0) refuse({}, "the step in '{}' must not be 0", item);
  const Index longest_step = std::max<Index>(length, 1);
  const Slice slice{parse_index(parts[0]), parse_index(parts[1]), std::clamp(step, -longest_step, longest_step)};
  selection.access.axes.push_back(AxisAccess::stepping(selection.shape.size(), slice.step, slice.first(length)));
  add_axis(selection, slice.count(length), slice.greatest_count(length));
}

/// The items, with `...` or the end standing for whole axes.
std::vector<std::string> items_of(std::string_view text, int axes) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) item = std::string(trimmed(item));
  if (items.size() > 1 && items.back().empty()) items.pop_back();
  if (std::ranges::count(items, "") > 0)
    refuse({}, "the selection has an empty item beside a comma; write ':' to take a whole axis");
  const auto ellipses = std::ranges::count(items, "...");
  if (ellipses > 1) refuse({}, "a selection may have '...' only once");
  const Index indexed = std::ssize(items) - ellipses - std::ranges::count(items, "None");
  if (indexed > axes)
    refuse({}, "the selection indexes {}, but the array has {}", counted(indexed, "axis", "axes"), axes);
  auto rest = std::ranges::find(items, "...");
  if (rest != items.end()) rest = items.erase(rest);
  items.insert(rest, axes - indexed, ":");
  return items;
}

}  // namespace

Selection Selection::everything(const Coords& shape) { return {shape, Access::same_place(shape.size()), shape}; }

Selection Selection::parse(std::string_view text, const Coords& shape) {
  Selection selection;
  for (const std::string& item : items_of(text, shape.size())) {
    const auto axis = static_cast<int>(selection.access.axes.size());
    if (item == "None") {
      add_axis(selection, 1, 1);
    } else if (item.find(':') != std::string::npos) {
      add_slice(selection, item, shape[axis]);
    } else {
      const Index index = parse_index(item).value_or(0);
      if (index < -shape[axis] || index >= shape[axis]) {
        refuse({}, "the index {} is outside axis {}, whose length is {}", index, axis, shape[axis]);
      }
      const Index position = index < 0 ? index + shape[axis] : index;
      selection.access.axes.push_back({-1, 1, position, position + 1});
    }
  }
  return selection;
}

std::optional<std::string> Selection::doubt_about(std::string_view text) {
  text = trimmed(text);
  if (!text.starts_with('[') || text.find(',') == std::string::npos || text.find_first_of(":.N") != std::string::npos)
    return std::nullopt;
  return fmt::format(
      "the selection '{0}' is read as NumPy's a{0}, with one index for each axis, and not as a list of slices to keep. "
      "If you mean that, leave the brackets out. To keep a list of slices, use op: take",
      excerpt(text));
}

std::optional<std::string> Selection::turn_forwards() {
  std::vector<std::string> reversal(shape.size(), ":");
  for (AxisAccess& along : access.axes) {
    if (along.scale > 0) continue;
    const Index last = std::max<Index>(shape[along.from] - 1, 0);
    along = AxisAccess::stepping(along.from, -along.scale, std::max<Index>(along.low + last * along.scale, 0));
    reversal[along.from] = "::-1";
  }
  if (std::ranges::count(reversal, "::-1") == 0) return std::nullopt;
  return fmt::to_string(fmt::join(reversal, ","));
}

Coords Selection::chunk(const Coords& stored) const {
  Coords extents = Coords::filled(shape.size(), 1);
  for (int axis = 0; axis < stored.size(); ++axis) {
    const AxisAccess& along = access.axes[axis];
    if (along.from >= 0) extents[along.from] = ceil_div(stored[axis], along.scale);
  }
  return extents;
}

Region Selection::region(const Box& box) const {
  Region region{access.needed(box).lo, {}, {}};
  for (const AxisAccess& axis : access.axes) {
    region.step.push_back(axis.scale);
    region.count.push_back(axis.from < 0 ? 1 : box.extent(axis.from));
  }
  return region;
}

}  // namespace slabflow
