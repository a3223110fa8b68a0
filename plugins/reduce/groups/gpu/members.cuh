// Folds the groups of many short slices, with a thread for each element of the result.
#pragma once

#include "plugins/reduce/folds.cuh"
#include "slabflow/private/bits.cuh"

namespace slabflow {

struct MemberFolds {
  Lattice slices;  ///< with the offsets of the input and the output
  FoldOptions options;
  const void* input;
  void* output;
  int64_t group_stride;
  uint32_t groups;
  const int64_t* ends;     ///< of each group in `members`
  const int64_t* members;  ///< offsets within a slice
  int32_t* failed;
};

#ifdef __CUDACC__

template <template <class> class Folder, class T, class Out>
__device__ void fold_members(const MemberFolds& folds) {
  if (thread_number() >= uint64_t{folds.slices.count} * folds.groups) return;
  const uint32_t slice = static_cast<uint32_t>(thread_number()) % folds.slices.count;
  const uint32_t group = static_cast<uint32_t>(thread_number()) / folds.slices.count;
  const T* elements = static_cast<const T*>(folds.input) + offset_in(folds.slices, 0, slice);
  Out& result = static_cast<Out*>(folds.output)[offset_in(folds.slices, 1, slice) + group * folds.group_stride];
  const int64_t begin = group > 0 ? folds.ends[group - 1] : 0;
  const int64_t end = folds.ends[group];
  if (begin == end) {
    result = convert<Out>(empty_result(folds.options.fold));
    return;
  }
  Folder<T> folder;
  do {
#pragma unroll 8
    for (int64_t i = begin; i < end; ++i) folder.add(folds.options, elements[folds.members[i]]);
  } while (folder.next_pass(folds.options));
  if constexpr (requires { folder.has_failed(); }) {
    if (folder.has_failed()) *folds.failed = 1;
  }
  result = convert<Out>(folder.result(folds.options));
}

#endif

}  // namespace slabflow
