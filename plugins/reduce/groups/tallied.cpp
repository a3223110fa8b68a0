#include "plugins/reduce/groups/tallied.hpp"

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/groups/open_rows.hpp"

namespace slabflow {

Schema TalliedGroups::schema() {
  return {.name = "_tally_groups",
          .pattern = SLABFLOW_KEYED,
          .min_inputs = 2,
          .max_inputs = 2,
          .options = GroupLayout::options()};
}

TalliedGroups::TalliedGroups(const Request& request, Signature& signature)
    : layout_(request), most_elements_(element_count(request.input().bound, request.input().ndim)) {
  parts_.skip_nan = layout_.statistic.skip_nan;
  parts_.include(layout_.statistic.fold);
  for (int axis = 0; axis < request.input().ndim; ++axis) {
    Point step{};
    if (layout_.result_axis[axis] >= 0) step[layout_.result_axis[axis]] = 1;
    key_strides_[axis] = key_of(step);
  }
  declare_keyed(signature);
  layout_.declare(request, signature);
  unstable(signature).lacks_cuda = parts_.values ? 1 : 0;
  unstable(signature).roles[0] = SLABFLOW_FROM_ROWS;
  unstable(signature).found_axes = layout_.is_open ? 1U << layout_.group_axis : 0;
}

KeyRange TalliedGroups::keys_for(const Block& box) const {
  Point last{};
  for (int axis = 0; axis < box.ndim; ++axis) last[axis] = box.origin[axis] + box.shape[axis] - 1;
  return {key_of(point_of(box.origin, box.ndim)), key_of(last) + 1};
}

bool TalliedGroups::combine(std::span<const RowWords> rows, std::vector<Index>& combined) const {
  Tally all;
  combined.clear();
  merge_rows(rows, all).pack(combined);
  return true;
}

void TalliedGroups::run_cpu(const Call& call) const {
  if (RowEmitter* emitter = emitter_of(call)) return tally(call, *emitter);
  write(call.output(), *reader_of(call));
}

void TalliedGroups::tally(const Call& call, RowEmitter& emitter) const {
  // The tallies of percentiles grow with their elements, so they do not stay for a whole block.
  constexpr Index most_open_values = 1 << 18;
  const Block& input = call.input();
  const int last = input.ndim - 1;
  const Index first_key = offset_of(point_of(input.origin, input.ndim), key_strides_.data(), input.ndim);
  Point next_group{};
  next_group[layout_.group_axis] = 1;
  const Index group_stride = key_of(next_group);
  const Index least_group = summary_of(call) != nullptr ? table_in(*summary_of(call)).rows().keys : 0;
  OpenRows<Tally> rows(emitter, {});
  Index open_values = 0;
  for_each_stretch_of_keys(call.input(1), [&](const Point& at, RowWords groups) {
    const Index greatest = std::ranges::max(groups);
    layout_.check(greatest);
    call->state[0] = std::max(call->state[0], greatest + 1);
    const Index start = first_key + offset_of(at, key_strides_.data(), input.ndim);
    with_type(input.dtype, [&, step = input.strides[last], key_step = key_strides_[last], parts = parts_](auto zero) {
      const auto* elements = element_at<const Stored<decltype(zero)>>(input, at);
      for (Index i = 0; i < std::ssize(groups);) {
        const Index group = groups[i];
        Index end = i + 1;
        while (key_step == 0 && end < std::ssize(groups) && groups[end] == group) ++end;
        if (group >= least_group)
          rows.of(start + i * key_step + group * group_stride).add(parts, elements + i * step, step, end - i);
        i = end;
      }
    });
    open_values += parts_.values ? std::ssize(groups) : 0;
    if (open_values < most_open_values) return;
    rows.flush();
    open_values = 0;
  });
  rows.flush();
}

void TalliedGroups::write(const Block& output, const RowReader& reader) const {
  const PointBox box = PointBox::within(output);
  box.for_each([&](const Point& at) {
    put(output.data, output.dtype, offset_of(at, output.strides, output.ndim), empty_result(layout_.statistic.fold));
  });
  // From this axis on, no key between two of the block's belongs to another block.
  int unbroken = output.ndim - 1;
  while (unbroken > 0 && output.shape[unbroken] == output.global_shape[unbroken]) --unbroken;
  Tally group;
  PointBox{unbroken, {}, box.end}.for_each([&](const Point& outer) {
    Block stretch = output;
    for (int axis = 0; axis < unbroken; ++axis) {
      stretch.origin[axis] += outer[axis];
      stretch.shape[axis] = 1;
    }
    reader.for_each(keys_for(stretch), [&](const KeyGroup& rows) {
      Point at = point_at(rows.key, layout_.result.bound, output.ndim);
      for (int axis = 0; axis < output.ndim; ++axis) at[axis] -= output.origin[axis];
      merge_rows(rows.rows, group)
          .put(layout_.statistic, layout_.element, output, offset_of(at, output.strides, output.ndim));
    });
  });
}

}  // namespace slabflow
