#include "plugins/reduce/groups/layout.hpp"

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/groups/tally.hpp"

namespace slabflow {

std::vector<Option> GroupLayout::options() {
  return {{.name = "fold", .kind = SLABFLOW_OPTION_INTEGER},
          {.name = "number", .flags = SLABFLOW_OPTION_LATE, .default_text = "0"},
          {.name = "skip_nan", .kind = SLABFLOW_OPTION_FLAG, .default_text = "false"},
          {.name = "axes", .kind = SLABFLOW_OPTION_AXIS, .flags = SLABFLOW_OPTION_LIST, .default_text = "all"},
          {.name = "group_axis", .kind = SLABFLOW_OPTION_INTEGER},
          {.name = "groups", .kind = SLABFLOW_OPTION_INTEGER},
          {.name = "is_open", .kind = SLABFLOW_OPTION_FLAG, .default_text = "false"}};
}

GroupLayout::GroupLayout(const Request& request)
    : statistic{static_cast<Fold>(request.integer("fold")), request.flag("skip_nan"), request.number("number")},
      element(request.input().dtype),
      is_open(request.flag("is_open")),
      group_axis(static_cast<int>(request.integer("group_axis"))),
      result(array_of(SLABFLOW_BOOL)) {
  const Array& input = request.input();
  if (statistic.fold == Fold::whole_sum && is_real(element)) statistic.fold = Fold::sum;
  result.dtype = result_type_of(statistic.fold, input);
  result.real_dtype = statistic.fold == Fold::whole_sum ? SLABFLOW_FLOAT64 : input.real_dtype;
  result.shape[group_axis] = result.bound[group_axis] = request.integer("groups");
  for (int axis = 0; axis < input.ndim; ++axis) {
    result_axis[axis] = -1;
    if (std::ranges::count(request.numbers("axes"), axis) > 0) continue;
    const int own = result_axis[axis] = result.ndim + (result.ndim >= group_axis ? 1 : 0);
    result.shape[own] = input.shape[axis];
    result.bound[own] = input.bound[axis];
    ++result.ndim;
  }
  ++result.ndim;
  long double elements = 1;
  for (int axis = 0; axis < result.ndim; ++axis) elements *= result.bound[axis];
  if (elements > 0x1p56) throw OptionError("groups", "'groups' is too large: the result would have over 2^56 elements");
}

void GroupLayout::declare(const Request& request, Signature& signature) const {
  InputAccess slices(0, request.input());
  for (int axis = 0; axis < request.input().ndim; ++axis) {
    if (result_axis[axis] >= 0) slices.follow(axis, result_axis[axis]);
  }
  signature.access(slices);
  signature.result(result);
}

void GroupLayout::refuse(Index key) const {
  const Index groups = result.bound[group_axis];
  throw std::out_of_range(is_open ? joined("'by' holds the group number ", key, ", but a number of ", groups,
                                           " or more needs the option 'groups'; set that to the number of groups")
                                  : joined("'by' holds the group number ", key, ", but 'groups' is ", groups,
                                           ", and groups are numbered from 0; raise 'groups'"));
}

}  // namespace slabflow
