#include "plugins/reduce/groups/folded.hpp"

#include <numeric>

#include "plugins/reduce/folding.hpp"
#include "plugins/reduce/groups/open_rows.hpp"
#include "plugins/reduce/groups/tally.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {
namespace {

/// Copies these members of each slice, so that the slices lie side by side. The walk's operands are the input and that
/// copy, in which one member follows another after `slices` elements.
template <class Word>
void gather_members(const RowWalk& walk, RowWords members, Index slices) {
  walk.for_each_row([&, length = walk.row_length(), step = walk.step(0)](const Index* offsets) {
    const Word* from = reinterpret_cast<const Word*>(walk.operands()[0].data) + offsets[0];
    Word* to = reinterpret_cast<Word*>(walk.operands()[1].data) + offsets[1];
    for (const Index member : members) {
      for (Index i = 0; i < length; ++i) to[i] = from[member + i * step];
      to += slices;
    }
  });
}

}  // namespace

Schema FoldedGroups::schema() {
  return {.name = "_fold_groups",
          .pattern = SLABFLOW_DECLARED,
          .min_inputs = 2,
          .max_inputs = 3,
          .options = GroupLayout::options()};
}

FoldedGroups::FoldedGroups(const Request& request, Signature& signature)
    : layout_(request), terms_(element_count(request.input(1).shape, request.input(1).ndim)) {
  Index& groups = layout_.result.shape[layout_.group_axis];
  if (layout_.is_open) groups = request.input(2).shape[0];
  layout_.declare(request, signature);
  signature.access(InputAccess(1, request.input(1)));
  if (layout_.is_open) signature.access(InputAccess(2, request.input(2)).follow(0, layout_.group_axis));
  // A block reads its slices whole, however few of their groups it makes.
  signature.granule(layout_.group_axis, std::min(groups, terms_));
}

Index FoldedGroups::workspace_bytes(const Index* shape, bool on_gpu) const {
  if (on_gpu) return (1 + shape[layout_.group_axis] + terms_) * Index{sizeof(Index)};
  Index slices = 1;
  for (int axis = 0; axis < layout_.result.ndim; ++axis) slices *= axis == layout_.group_axis ? 1 : shape[axis];
  return terms_ * (2 * Index{sizeof(Index)} + slices * bytes_of(layout_.element));
}

std::vector<Index> FoldedGroups::list_members(const Call& call, const Block& by, Index* members) const {
  const Block& input = call.input();
  const Index first = call.output().origin[layout_.group_axis];
  std::vector<Index> ends(call.output().shape[layout_.group_axis]);
  if (terms_ == 0) return ends;
  Point strides{};
  for (int axis = 0, own = 0; axis < input.ndim; ++axis) {
    if (layout_.result_axis[axis] < 0) strides[own++] = input.strides[axis];
  }
  const auto for_each_member = [&](auto body) {
    for_each_stretch_of_keys(by, [&](const Point& at, RowWords keys) {
      layout_.check(std::ranges::max(keys));
      Index offset = offset_of(at, strides.data(), by.ndim);
      for (const Index key : keys) {
        if (key >= first && key - first < std::ssize(ends)) body(ends[key - first], offset);
        offset += strides[by.ndim - 1];
      }
    });
  };
  for_each_member([](Index& count, Index /*offset*/) { ++count; });
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), Index{0});
  for_each_member([&](Index& end, Index offset) { members[end++] = offset; });
  return ends;
}

Operand FoldedGroups::slices_of(const Block& input) const {
  Operand slices{static_cast<char*>(input.data), {}};
  for (int axis = 0; axis < input.ndim; ++axis) {
    if (layout_.result_axis[axis] >= 0) slices.strides[layout_.result_axis[axis]] = input.strides[axis];
  }
  return slices;
}

void FoldedGroups::run_cpu(const Call& call) const {
  const Block& output = call.output();
  // The start of the workspace is left free, since a fold of percentiles uses it.
  Index* members = static_cast<Index*>(call->workspace) + terms_;
  Operand gathered{reinterpret_cast<char*>(members + terms_), {}};
  Point across = point_of(output.shape, output.ndim);
  across[layout_.group_axis] = 1;
  set_dense_strides(gathered.strides, across.data(), output.ndim);
  const Index slices = element_count(across.data(), output.ndim);
  const RowWalk gathering(across.data(), output.ndim, {slices_of(call.input()), gathered});
  const RowWalk folding(across.data(), output.ndim, {gathered, operand_of(output)});

  Index begin = 0;
  Index place = 0;
  for (const Index end : list_members(call, call.input(1), members)) {
    const Index count = end - begin;
    const SlicedBlock sliced{folding, {&count, 1, {Operand{gathered.data, {slices}}}}, place};
    if (count == 0) {
      sliced.for_each_slice([&](Index /*offset*/, Index at) {
        put(output.data, output.dtype, at, empty_result(layout_.statistic.fold));
      });
    } else {
      with_type(layout_.element, [&](auto zero) {
        gather_members<BitsOf<decltype(zero)>>(gathering, RowWords(members + begin, count), slices);
      });
      Folding{layout_.statistic}.run_cpu(call, sliced);
    }
    begin = end;
    place += output.strides[layout_.group_axis];
  }
}

}  // namespace slabflow
