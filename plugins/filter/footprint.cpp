#include "plugins/filter/footprint.hpp"

#include "plugins/filter/expansions.hpp"

namespace slabflow {
namespace {

constexpr Index largest_footprint = 1 << 20;

template <class Test>
std::vector<Offset> offsets_where(const Reach& reach, Test&& is_member) {
  if (reach.volume() > largest_footprint)
    throw OptionError("size", "a window with 'footprint', or a median with 'skip_nan', may span 2^20 elements at most");
  Offset sizes{};
  for (int axis = 0; axis < max_axes; ++axis) sizes.at(axis) = reach.size(axis);
  std::vector<Offset> offsets;
  for_each_offset(sizes.data(), max_axes, [&](Offset offset) {
    for (int axis = 0; axis < max_axes; ++axis) offset.at(axis) -= reach.before.at(axis);
    if (is_member(offset)) offsets.push_back(offset);
  });
  return offsets;
}

Footprint ball_of(const Request& request) {
  if (!request.given("size"))
    throw OptionError(
        "footprint",
        "'footprint: ball' needs 'size'; if you mean an array of your own that is called ball, write \"(ball)\"");
  const Reach reach = Reach::of_sizes(request);
  if (reach.before != reach.after) throw OptionError("size", "'footprint: ball' needs an odd 'size' along every axis");
  // The squares of offset / radius are brought to one denominator, so that their sum is exact.
  Index radii = 1;
  for (const int radius : reach.before) radii *= std::max(radius, 1);
  return {reach, offsets_where(reach, [&](const Offset& offset) {
            Index squares = 0;
            for (int axis = 0; axis < max_axes; ++axis) {
              const Index scaled = offset.at(axis) * (radii / std::max(reach.before.at(axis), 1));
              squares += scaled * scaled;
            }
            return squares <= radii * radii;
          })};
}

Footprint marked_in(const Request& request) {
  const slabflow_value& marks = request.value("footprint");
  const int ndim = request.input().ndim;
  if (request.given("size"))
    throw OptionError("size", "the array in 'footprint' already sets the size of the window, so leave 'size' out");
  if (marks.ndim == 0)
    throw OptionError(
        "footprint",
        "'footprint' must be an array or the word ball; to give the window's length as one number, use 'size'");
  if (marks.ndim > ndim)
    throw OptionError("footprint", joined("the footprint has ", marks.ndim, " axes, but the array has only ", ndim));
  Reach reach;
  for (int own = 0; own < marks.ndim; ++own)
    reach.set_size(ndim - marks.ndim + own, static_cast<int>(marks.shape[own]));
  std::vector<Offset> members =
      offsets_where(reach, [mark = marks.numbers](const Offset&) mutable { return *mark++ != 0; });
  if (members.empty())
    throw OptionError("footprint", "the footprint has no true element, so the window would be empty");
  return {reach, std::move(members)};
}

}  // namespace

std::vector<Option> Footprint::options() {
  Option size = size_option();
  size.flags = SLABFLOW_OPTION_PER_AXIS;
  size.help = "The length of the window, in elements. It is required unless 'footprint' is an array.";
  return {size,
          {.name = "footprint",
           .kind = SLABFLOW_OPTION_ARRAY,
           .choices = "ball",
           .help = "The shape of the window: an array that marks the elements to use, or ball for the ellipsoid that "
                   "fills an odd size. An array with fewer axes than the input applies to its last axes."},
          skip_nan_option()};
}

Footprint Footprint::of(const Request& request) {
  if (request.given("footprint")) return *request.value("footprint").text != 0 ? ball_of(request) : marked_in(request);
  if (!request.given("size")) throw std::invalid_argument("it needs 'size', or an array as 'footprint'");
  return {Reach::of_sizes(request), std::nullopt};
}

std::vector<Setting> Footprint::own_settings() {
  return {Setting::own("size"), Setting::own("footprint"), Setting::own("mode"), Setting::own("cval")};
}

Footprint Footprint::mirrored() const {
  Footprint turned{{reach.after, reach.before}, members};
  if (!turned.members) return turned;
  std::ranges::reverse(*turned.members);
  for (Offset& offset : *turned.members) std::ranges::transform(offset, offset.begin(), std::negate{});
  return turned;
}

std::vector<Offset> Footprint::offsets() const {
  return members ? *members : offsets_where(reach, [](const Offset&) { return true; });
}

Recipe Footprint::extreme(const Array& input, Join join) const {
  if (!members) return {join, input.dtype, {Chain::box(reach, input.ndim)}};
  Pass pass{reach, {}};
  for (const Offset& offset : *members) pass.taps.push_back({offset});
  return {join, input.dtype, {Chain{{pass}}}};
}

}  // namespace slabflow
