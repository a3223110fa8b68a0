#include "plugins/filter/expansions.hpp"

#include <numeric>
#include "slabflow/private/modes.hpp"

namespace slabflow {

namespace {

bool is_missing(double constant) { return is_nan(constant); }

/// The operation's own option, for axes in this order.
Setting reordered(const Request& request, const char* name, const std::vector<double>& axes) {
  std::vector<double> positions;
  for (Index start = 0; start + std::ssize(axes) <= request.value(name).count; start += std::ssize(axes)) {
    for (const double axis : axes) positions.push_back(static_cast<double>(start) + axis);
  }
  return Setting::own(name, positions);
}

}  // namespace

void split_large_window(const Request& request, Signature& signature, const Reach& reach, const char* name,
                        const char* extent, double none, std::vector<Setting> others, bool weighs) {
  // Both back ends take a pass for each axis of such a window in any case.
  constexpr Index least_volume = 1 << 16;
  if (reach.volume() < least_volume) return;
  int first = 0;
  while (reach.size(first) == 1) ++first;
  const slabflow_value& cval = request.value("cval");
  const bool constant_changes = cval.count > 1 || (weighs && (cval.pending != 0 || cval.numbers[0] != 0));
  const std::span<const double> modes = request.numbers("mode");
  if (reach.size(first) == reach.volume() || std::ranges::count(modes, keep_mode) > 0 ||
      (constant_changes && std::ranges::count(modes, constant_mode) > 0))
    return;
  others.insert(others.end(), {Setting::own("mode"), Setting::own("cval"), {}});
  int array = 0;
  for (const bool takes_first : {false, true}) {
    std::vector<double> extents;
    for (int axis = 0; axis < request.input().ndim; ++axis)
      extents.push_back((axis <= first) == takes_first ? request.number(extent, axis) : none);
    others.back() = Setting::list(extent, extents);
    array = signature.step(name, {array}, others);
  }
  signature.give(array);
}

void turn_short_rows(const Request& request, Signature& signature, const Reach& reach, const char* name) {
  constexpr Index longest_row = 32;
  const Array& input = request.input();
  if (input.ndim < 2 || reach.volume() == 1 || reach.size(input.ndim - 1) > 1 ||
      input.bound[input.ndim - 1] > longest_row)
    return;
  std::vector<double> forth(input.ndim);
  std::iota(forth.begin(), forth.end(), 0);
  std::vector<double> back = forth;
  std::ranges::rotate(forth, forth.end() - 1);
  std::ranges::rotate(back, back.begin() + 1);
  const int planes = signature.step("transpose", {0}, {Setting::list("axes", forth)});
  const int filtered = signature.step(
      name, {planes},
      {reordered(request, "size", forth), reordered(request, "mode", forth), reordered(request, "cval", forth)});
  signature.give(signature.step("transpose", {filtered}, {Setting::list("axes", back)}));
}

Option skip_nan_option() {
  return {.name = "skip_nan",
          .kind = SLABFLOW_OPTION_FLAG,
          .default_text = "false",
          .help = "Leaves NaN out of each window. A window that holds only NaN gives NaN."};
}

WithoutNan::WithoutNan(const Request& request, Signature& signature, double stand_in, DType mark_type)
    : numbers(is_real(request.input().dtype) ? signature.formula(joined("where(isnan(a), ", stand_in, ", a)"), {0})
                                             : 0),
      marks(signature.formula("not isnan(a)", {0}, mark_type)),
      numbers_cval(Setting::own("cval")),
      marks_cval{"cval", {}, request.value("cval").count > 1} {
  const std::span<const double> constants = request.numbers("cval");
  for (const double constant : constants) marks_cval.numbers.push_back(is_nan(constant) ? 0 : 1);
  if (std::ranges::none_of(constants, is_missing)) return;
  if (request.value("cval").pending != 0)
    throw OptionError("cval", "with 'skip_nan', 'cval' cannot be nan at some edges and the result of a step at others");
  numbers_cval = marks_cval;
  std::ranges::replace_copy_if(constants, numbers_cval.numbers.begin(), is_missing, stand_in);
}

bool weigh_without_nan(const Request& request, Signature& signature, const Reach& reach, const char* name,
                       std::vector<Setting> settings) {
  const Array& input = request.input();
  if (!request.flag("skip_nan")) unstable(signature).spreads_nan = reach.volume() > 1 ? 1 : 0;
  if (!request.flag("skip_nan") || (!is_real(input.dtype) && std::ranges::none_of(request.numbers("cval"), is_missing)))
    return false;
  const WithoutNan parts(request, signature, 0, input.real_dtype);
  settings.insert(settings.end(), {Setting::own("mode"), parts.numbers_cval});
  const int sum = signature.step(name, {parts.numbers}, settings);
  settings.back() = parts.marks_cval;
  signature.give(signature.formula("a / b", {sum, signature.step(name, {parts.marks}, settings)}, input.real_dtype));
  return true;
}

}  // namespace slabflow
