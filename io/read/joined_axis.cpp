#include "io/read/joined_axis.hpp"

#include "core/base/cf_time.hpp"
#include "core/base/error.hpp"

namespace slabflow {
namespace {

CfTime time_of(const Axis& axis) {
  return CfTime::parse(axis.unit, axis.attributes.contains("calendar") ? axis.attributes.at("calendar") : "");
}

/// Appends the coordinates of `own`, in the unit of `first`. Gives false if they cannot be put in that unit.
bool append_coordinates(const Axis& first, const Axis& own, Index length, JoinedAnnotation& joined) {
  std::vector<double>& all = joined.coordinates;
  if (!first.listed || !own.listed || own.listed->shape()[0] < length || std::ssize(all) + length > most_coordinates)
    return false;
  const size_t start = all.size();
  for (Index i = 0; i < length; ++i) all.push_back(own.coordinate(i));
  if (own.unit == first.unit && own.attributes == first.attributes) {
    const DType dtype = own.listed->dtype();
    if (dtype == first.listed->dtype() && (dtype == SLABFLOW_INT64 || dtype == SLABFLOW_UINT64))
      std::copy_n(own.listed->words().begin(), length, std::back_inserter(joined.whole_coordinates));
    return true;
  }
  if (!CfTime::is_time(first.unit)) return own.unit == first.unit;
  try {
    const CfTime from = time_of(own);
    const CfTime to = time_of(first);
    // One date may be another day in another calendar.
    const bool is_same = own.unit == first.unit && from.day == to.day;
    for (double& count : std::span(all).subspan(is_same ? all.size() : start)) count = to.converted(count, from);
    // The standard and the proleptic Gregorian calendar number their days alike, so those two may be mixed.
    return from.calendar == to.calendar || std::max(from.calendar, to.calendar) == Calendar::gregorian;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace

void JoinedAnnotation::add_file(const Annotation& first, const Annotation& own, int joined_axis, Index length) {
  have_one_unit = have_one_unit && own.units == first.units;
  for (int axis = 0; axis < std::ssize(first.axes); ++axis) {
    const Axis& theirs = axis < std::ssize(own.axes) ? own.axes[axis] : Axis{};
    const bool holds = axis == joined_axis && first.axes[axis].listed
                           ? append_coordinates(first.axes[axis], theirs, length, *this)
                           : first.axes[axis].has_coordinates_of(theirs);
    differing_axes |= holds ? 0 : 1U << axis;
  }
}

void JoinedAnnotation::append(const JoinedAnnotation& later) {
  coordinates.insert(coordinates.end(), later.coordinates.begin(), later.coordinates.end());
  std::ranges::copy(later.whole_coordinates, std::back_inserter(whole_coordinates));
  differing_axes |= later.differing_axes;
  have_one_unit = have_one_unit && later.have_one_unit;
}

Annotation JoinedAnnotation::of_whole(Annotation first, int joined_axis) const {
  if (!have_one_unit) first = {std::move(first.axes)};
  for (int number = 0; number < std::ssize(first.axes); ++number) {
    Axis& axis = first.axes[number];
    if ((differing_axes >> number & 1) != 0 || (number == joined_axis && std::ssize(coordinates) > most_coordinates))
      axis = axis.name_only();
    if (number != joined_axis || !axis.listed) continue;
    HostArray listed = HostArray::of(coordinates, {std::ssize(coordinates)});
    if (whole_coordinates.size() == coordinates.size()) {
      listed = HostArray(axis.listed->dtype(), listed.shape());
      listed.words() = whole_coordinates;
    }
    axis.listed = std::make_shared<HostArray>(std::move(listed));
  }
  if (joined_axis < 0 && !first.axes.empty()) first.axes.insert(first.axes.begin(), Axis{});
  first.is_coordinate = first.is_coordinate && joined_axis >= 0;
  return first;
}

}  // namespace slabflow
