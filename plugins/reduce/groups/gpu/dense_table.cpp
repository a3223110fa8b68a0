#include "plugins/reduce/groups/gpu/dense_table.hpp"

#include "plugins/reduce/big_number.hpp"
#include "plugins/reduce/groups/gpu/frames.cuh"
#include "plugins/reduce/sweep.hpp"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/workspace.hpp"

namespace slabflow {
namespace {

/// Each pass clears the table, and an H100 takes 0.09 ms for this much.
constexpr Index most_table_bytes = 256 << 20;
/// So many words fill a line of a GPU's cache.
constexpr int full_bundle = 16;
/// Every GPU has this much for a thread block.
constexpr Index most_cache_bytes = 63 << 10;

RowParts completed(RowParts parts, DType element, Index slices) {
  parts.range = bit_range_of(element);
  parts.bundle = slices >= full_bundle ? full_bundle : 1;
  return parts;
}

/// The last reduced axis that lets neighbouring threads read neighbours, or else the longest.
int walk_axis_of(const Block& block, const Point& slice_strides) {
  constexpr Index long_enough = 16;
  int longest = -1;
  for (int axis = block.ndim - 1; axis >= 0; --axis) {
    if (slice_strides[axis] != 0) continue;
    if (axis < block.ndim - 1 && block.shape[axis] >= long_enough) return axis;
    if (longest < 0 || block.shape[axis] > block.shape[longest]) longest = axis;
  }
  return longest;
}

}  // namespace

DenseTable::DenseTable(RowParts parts, DType element, Index slices, const Summary& summary)
    : parts_(completed(parts, element, slices)), layout_(parts_) {
  rows_.slices = std::max<Index>(slices, 1);
  rows_.keys = std::max<Index>(summary.bytes - overhead_bytes(), 0) / bytes_of_key();
  WorkspaceLayout memory(summary.data);
  rows_.end = memory.take<uint64_t>(1);
  ranks_ = ranks_for(rows_.keys, memory);
  rows_.words = memory.take<int64_t>(round_up(rows_.keys * rows_.slices, parts_.bundle) * layout_.words);
}

Index DenseTable::wanted_bytes(Index most, Index keys) const {
  constexpr Index useful_keys = 16;
  const Index room = (std::min(most, most_table_bytes) - overhead_bytes() - Index{sizeof(Index)}) / bytes_of_key();
  if (room < std::min(keys, useful_keys)) return 0;
  return round_up(overhead_bytes() + std::min(room, keys) * bytes_of_key(), sizeof(Index));
}

Launcher DenseTable::launcher(const Call& call, const char* header) const {
  return {call, reduce_headers, header,
          joined("constexpr RowParts parts{", parts_.axes, ", ", parts_.bounds, ", ", parts_.order, ", ",
                 parts_.weighted_centroid, ", ", parts_.tally, ", ", parts_.extremes, ", ", parts_.sum, ", ",
                 parts_.squares, ", {", parts_.range.low, ", ", parts_.range.high, "}, ", parts_.bundle, "};")};
}

Index DenseTable::gather(const Call& call, const Block& keys, const Block& values, const Point& slice_strides,
                         bool finds_length) const {
  constexpr Index least_frames = 8;
  const int ndim = keys.ndim;
  Gathering gathering{};
  gathering.table = rows_;
  gathering.length = finds_length ? call->state : nullptr;
  gathering.keys = operand_of(keys);
  gathering.values = operand_of(values);
  std::ranges::copy(slice_strides, gathering.slices.strides);
  gathering.first_slice = offset_of(point_of(keys.origin, ndim), slice_strides.data(), ndim);
  std::copy_n(keys.origin, ndim, gathering.origin);
  std::copy_n(keys.shape, ndim, gathering.extents);
  // A limb takes 2^31 terms before it must pass its carry on.
  const bool may_overflow = element_count(keys.global_shape, ndim) / rows_.slices > 1 << 29;
  const std::string types = joined(stored_type_of(keys.dtype), ", ", stored_type_of(values.dtype));
  const Launcher gatherer = launcher(call, "plugins/reduce/groups/gpu/frames.cuh");
  if (parts_.axes == 0 && ndim == 3 && keys.strides[0] == 0 && keys.shape[0] >= least_frames && slice_strides[0] != 0 &&
      slice_strides[1] == 0 && slice_strides[2] == 0 && rows_.keys < FramePatch::no_key) {
    const Index frames = std::min<Index>((call->capability < 80 ? 64 : 128) / bytes_of(values.dtype), 32);
    gathering.steps = static_cast<uint32_t>(4 * frames);
    const Index patches = ceil_div(keys.shape[0], gathering.steps) * ceil_div(keys.shape[1], FramePatch::rows) *
                          ceil_div(keys.shape[2], FramePatch::columns);
    gatherer.run(joined("gather_frames<", types, ", ", frames, ", parts, ", may_overflow, ">"),
                 patches * FramePatch::threads, gathering, FramePatch::threads,
                 frames * FramePatch::pitch * bytes_of(values.dtype), FramePatch::resident);
  } else {
    const int walk = walk_axis_of(keys, slice_strides);
    const Index cache_bytes = lay_out_walks(keys, walk, gathering);
    gatherer.run(joined("gather_rows<", types, ", ", ndim, ", ", walk, ", parts, ", may_overflow, ">"),
                 gathering.threads, gathering, Gathering::block, cache_bytes);
  }
  return static_cast<Index>(gatherer.fetch(rows_.end) - 1);
}

Index DenseTable::lay_out_walks(const Block& keys, int walk, Gathering& gathering) const {
  const int ndim = keys.ndim;
  const Index length = keys.shape[walk];
  const Index stride = walk == ndim - 1 ? std::clamp<Index>(length / 8, 1, 32) : 1;
  const Index strips = ceil_div(length, stride * Gathering::most_steps);
  gathering.walk_length = static_cast<uint32_t>(length);
  gathering.stride = static_cast<uint32_t>(stride);
  gathering.steps = static_cast<uint32_t>(ceil_div(length, stride * strips));
  gathering.extents[walk] = static_cast<uint32_t>(strips * stride);
  gathering.threads = static_cast<uint32_t>(element_count(keys.shape, ndim) / length * strips * stride);

  const Index row_bytes = layout_.added * Index{sizeof(int32_t)};
  const bool threads_cross_slices =
      gathering.slices.strides[ndim - 1] != 0 && rows_.slices * row_bytes <= most_cache_bytes / 8;
  gathering.cached_slices = static_cast<uint32_t>(threads_cross_slices ? rows_.slices : 1);
  // A region is compact, so few thread blocks meet it. Only the first few labels can be worth the cache.
  const Index cache_bytes = parts_.axes > 0 ? most_cache_bytes / 16 : most_cache_bytes;
  gathering.cached_keys =
      static_cast<uint32_t>(std::min(cache_bytes / (gathering.cached_slices * row_bytes), rows_.keys));
  return Index{gathering.cached_keys} * gathering.cached_slices * row_bytes;
}

Index DenseTable::end(const Call& call) const {
  uint64_t end = 0;
  call.download(&end, rows_.end, sizeof(end));
  return static_cast<Index>(std::min<uint64_t>(end, rows_.keys));
}

void DenseTable::for_each_row(const Call& call, const std::function<void(Index, Index, const Index*)>& body) const {
  const Index count = end(call) * rows_.slices;
  const Index batch = round_up(std::min(ceil_div(1 << 17, layout_.words), count), parts_.bundle);
  std::vector<Index> words(batch * layout_.words);
  std::vector<Index> row(layout_.words);
  for (Index first = 0; first < count; first += batch) {
    const Index rows = std::min(batch, count - first);
    call.download(words.data(), rows_.words + first * layout_.words,
                  round_up(rows, parts_.bundle) * layout_.words * Index{sizeof(Index)});
    for (Index i = 0; i < rows; ++i) {
      const Index* start = &words[start_of_row(i, layout_.words, parts_.bundle)];
      for (Index word = 0; word < layout_.words; ++word) row[word] = start[word * parts_.bundle];
      // The first word is a region's area, or a tally's numbers.
      if (row[0] != 0 || (parts_.tally && row[layout_.nans] != 0))
        body((first + i) / rows_.slices, (first + i) % rows_.slices, row.data());
    }
  }
}

}  // namespace slabflow
