#include "plugins/reduce/folding.hpp"
#include "plugins/reduce/groups/folded.hpp"
#include "plugins/reduce/groups/gpu/members.cuh"
#include "plugins/reduce/sweep.hpp"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

// The keys of a slice are few, so the host sorts them.
void FoldedGroups::run_cuda(const Call& call) const {
  const Block& output = call.output();
  const Index groups = output.shape[layout_.group_axis];
  auto* on_device = static_cast<Index*>(call->workspace);
  std::vector<Index> keys(terms_);
  Block by = call.input(1);
  by.data = on_device;
  set_dense_strides(by.strides, by.shape, by.ndim);
  if (terms_ > 0) {
    call.copy(call.input(1), by);
    call.download(keys.data(), on_device, terms_ * bytes_of(by.dtype));
  }
  by.data = keys.data();
  // The list holds the flag of a failure, the ends of the groups, and their members.
  std::vector<Index> list(1 + groups + terms_);
  std::ranges::copy(list_members(call, by, list.data() + 1 + groups), list.begin() + 1);
  call.upload(on_device, list.data(), std::ssize(list) * Index{sizeof(Index)});

  Point across = point_of(output.shape, output.ndim);
  across[layout_.group_axis] = 1;
  const MemberFolds folds{
      lattice_of(RowWalk(across.data(), output.ndim, {slices_of(call.input()), operand_of(output)})),
      layout_.statistic,
      call.input().data,
      output.data,
      output.strides[layout_.group_axis],
      static_cast<uint32_t>(groups),
      on_device + 1,
      on_device + 1 + groups,
      static_cast<int32_t*>(call->workspace)};
  const Fold fold = layout_.statistic.fold;
  const Launcher launcher(call, reduce_headers, "plugins/reduce/groups/gpu/members.cuh");
  launcher.run(
      joined("fold_members<", Folding::folder_of(fold), ", ", stored_type_of(layout_.element), ", ", output.dtype, ">"),
      folds.slices.count * groups, folds);
  if (fold == Fold::whole_sum && launcher.fetch(folds.failed) != 0) throw std::runtime_error(Folding::overflow_message);
}

}  // namespace slabflow
