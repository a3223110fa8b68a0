// find_peaks on the GPU. A parent grid reads the block and gathers the stretches that pass the threshold; its child
// grid marks the peaks in those alone. When the marks have been counted, a second child grid writes the rows.
#include "plugins/refine/child_grids.hpp"
#include "plugins/refine/peaks.hpp"
#include "slabflow/private/rows.cuh"
#include "slabflow/private/unstable.hpp"

#include <algorithm>

namespace slabflow {
namespace {

/// A warp's stretch is this many groups of four in C order, which may span rows.
constexpr int groups_per_lane = 4;
constexpr int stretch_groups = 32 * groups_per_lane;
constexpr int stretch_words = stretch_groups * group_size / 32;
/// The parent grid's warps take this many stretches each, so that few thread blocks have to report their end.
constexpr int stretches_per_warp = 8;

struct Stretches {
  PeakSearch search;
  int64_t* state;
  int32_t lead;  ///< elements of a row's first group that lie before the row
  bool vector;   ///< whether groups are aligned in memory
  uint32_t per_row;
  uint32_t groups;
  uint32_t count;
  /// It has count + 1 words, which first hold the peaks of each stretch, and after the scan the peaks before it. The
  /// status of launches from the device follows, and then a Gathering.
  uint32_t* peaks;
  uint32_t* listed;
  uint32_t* marks;  ///< a bit for each element of each listed stretch
  void* scan_scratch;

  SLABFLOW_INLINE uint32_t* status() const { return peaks + count + 1; }
  SLABFLOW_INLINE Gathering* gathering() const { return reinterpret_cast<Gathering*>(peaks + count + 2 + count % 2); }
  Index counter_words() const { return Index{count} + 5; }

  void lay_out(WorkspaceLayout& workspace, Triple extents) {
    per_row = static_cast<uint32_t>(ceil_div(extents.at[2] + lead, group_size));
    groups = per_row * extents.at[0] * extents.at[1];
    count = static_cast<uint32_t>(ceil_div(groups, stretch_groups));
    peaks = workspace.take<uint32_t>(counter_words());
    listed = workspace.take<uint32_t>(count);
    marks = workspace.take<uint32_t>(Index{count} * stretch_words);
    scan_scratch = workspace.take<std::byte>(scan_scratch_bytes(count + 1));
  }

  __device__ __forceinline__ Triple first_of(uint32_t group) const {
    const uint32_t row = group / per_row;
    const uint32_t plane = search.input.axes < 3 ? 0 : row / search.input.extents.at[1];
    return {{static_cast<int32_t>(plane), static_cast<int32_t>(row - plane * search.input.extents.at[1]),
             static_cast<int32_t>(group - row * per_row) * group_size - lead}};
  }

  /// The element of this thread in a word of a stretch. False if there is none.
  __device__ __forceinline__ bool element(uint32_t stretch, int word, Triple& at) const {
    const uint32_t number = word * 32 + threadIdx.x % 32;
    const uint32_t group = stretch * stretch_groups + number / group_size;
    at = first_of(group);
    at.at[2] += number % group_size;
    return group < groups && at.at[2] >= 0 && at.at[2] < search.input.extents.at[2];
  }
};

/// A warp for each word of each listed stretch.
template <class T>
__global__ void mark_peaks(const __grid_constant__ Stretches all) {
  const uint32_t word = blockIdx.x * (grid_threads / 32) + threadIdx.x / 32;
  const uint32_t stretch = all.listed[word / stretch_words];
  Triple at{};
  const uint32_t marks =
      __ballot_sync(all_lanes, all.element(stretch, word % stretch_words, at) && all.search.is_peak<T>(at));
  if (threadIdx.x % 32 != 0) return;
  all.marks[word] = marks;
  if (marks != 0) atomicAdd(all.peaks + stretch, __popc(marks));
}

template <class T>
__global__ void write_peaks(const __grid_constant__ Stretches all) {
  const uint32_t word = blockIdx.x * (grid_threads / 32) + threadIdx.x / 32;
  const uint32_t lane_bit = 1U << threadIdx.x % 32;
  if ((all.marks[word] & lane_bit) == 0) return;
  const uint32_t stretch = all.listed[word / stretch_words];
  uint32_t row = all.peaks[stretch] + __popc(all.marks[word] & (lane_bit - 1));
  for (uint32_t earlier = word - word % stretch_words; earlier < word; ++earlier) row += __popc(all.marks[earlier]);
  Triple at{};
  all.element(stretch, word % stretch_words, at);
  all.search.write<T>(row, at);
}

static_assert(stretch_words * 32 % grid_threads == 0);

/// What lies just beyond a row may be read too, which can only list a stretch in vain.
template <class T>
__device__ __forceinline__ bool passes(const Stretches& all, uint32_t stretch) {
  Group<T> groups[groups_per_lane];
#pragma unroll
  for (int i = 0; i < groups_per_lane; ++i) {
    const Triple at = all.first_of(min(stretch * stretch_groups + i * 32 + threadIdx.x % 32, all.groups - 1));
    const T* first = static_cast<const T*>(all.search.input.data) + all.search.input.offset_of(at);
    groups[i] =
        all.vector ? *reinterpret_cast<const Group<T>*>(first) : Group<T>{{first[0], first[1], first[2], first[3]}};
  }
  T greatest = groups[0].at[0];
#pragma unroll
  for (const Group<T>& group : groups) {
#pragma unroll
    for (const T x : group.at) greatest = max(greatest, x);
  }
  return __any_sync(all_lanes, static_cast<double>(greatest) > all.search.threshold);
}

template <class T>
__global__ void __launch_bounds__(grid_threads) find_stretches(const __grid_constant__ Stretches all) {
  constexpr int warps = grid_threads / 32;
  __shared__ uint32_t found[warps * stretches_per_warp];
  __shared__ uint32_t found_count;
  if (threadIdx.x == 0) found_count = 0;
  __syncthreads();
  for (int i = 0; i < stretches_per_warp; ++i) {
    const uint32_t stretch = (blockIdx.x * stretches_per_warp + i) * warps + threadIdx.x / 32;
    if (stretch < all.count && passes<T>(all, stretch) && threadIdx.x % 32 == 0)
      found[atomicAdd(&found_count, 1)] = stretch;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  const Gathered gathered = report_items(*all.gathering(), found_count);
  for (uint32_t i = 0; i < found_count; ++i) all.listed[gathered.first + i] = found[i];
  const int64_t listed = gathered.total;
  if (listed == 0) return;
  mark_peaks<T><<<blocks_for(listed * stretch_words * 32), grid_threads, 0, cudaStreamTailLaunch>>>(all);
  check_child_launch(all.status());
}

template <class T>
__global__ void launch_writers(const __grid_constant__ Stretches all) {
  *all.state += all.peaks[all.count];
  if (all.peaks[all.count] == 0) return;
  write_peaks<T>
      <<<blocks_for(int64_t{all.gathering()->items} * stretch_words * 32), grid_threads, 0, cudaStreamFireAndForget>>>(
          all);
  check_child_launch(all.status());
}

}  // namespace

Index FindPeaks::workspace_bytes(const Index* shape, bool on_gpu) const {
  // The CPU takes more axes than a Triple holds.
  if (!on_gpu) return 0;
  Triple extents{{1, 1, 1}};
  std::copy_n(shape, axes_, extents.at + 3 - axes_);
  Stretches all{};
  all.lead = group_size - 1;
  WorkspaceLayout workspace;
  all.lay_out(workspace, extents);
  return workspace.bytes();
}

void FindPeaks::run_cuda(const Call& call) const {
  const auto stream = static_cast<cudaStream_t>(call->stream);
  Stretches all{};
  void* const* columns = unstable(call).columns;
  Triple radius{};
  std::copy_n(radius_.begin(), axes_, radius.at + 3 - axes_);
  all.search = {Tile::of(call.input()),
                threshold_,
                radius,
                static_cast<int64_t*>(columns[peak_indices]),
                columns[peak_values],
                static_cast<double*>(columns[peak_positions])};
  all.state = call->state;
  const Tile& input = all.search.input;
  all.vector = input.strides[0] % group_size == 0 && input.strides[1] % group_size == 0;
  all.lead = all.vector
                 ? static_cast<int32_t>(reinterpret_cast<uintptr_t>(input.data) / bytes_of(input.dtype) % group_size)
                 : 0;
  WorkspaceLayout workspace(call->workspace);
  all.lay_out(workspace, input.extents);
  clear_on_device(all.peaks, all.counter_words() * Index{sizeof(uint32_t)}, stream);
  with_type(input.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    find_stretches<T><<<blocks_for(ceil_div(all.count, stretches_per_warp) * 32), grid_threads, 0, stream>>>(all);
    check_last_launch("search for peaks");
    scan_counts(all.peaks, all.count + 1, all.scan_scratch, stream);
    launch_writers<T><<<1, 1, 0, stream>>>(all);
    check_last_launch("write peaks");
  });
  std::array<uint32_t, 2> rows_and_status{};
  call.download(rows_and_status.data(), all.peaks + all.count, sizeof(rows_and_status));
  check_cuda(static_cast<int>(rows_and_status[1]), "launch a child grid");
  std::vector<int64_t> indices(is_unbroken(call.input()) ? 0 : Index{rows_and_status[0]} * input.axes);
  if (!indices.empty()) call.download(indices.data(), all.search.indices, std::ssize(indices) * Index{sizeof(int64_t)});
  emit_runs(call, indices.data(), rows_and_status[0]);
}

}  // namespace slabflow
