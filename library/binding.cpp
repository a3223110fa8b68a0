#include "library/binding.hpp"

#include "core/base/error.hpp"

namespace slabflow::library {
namespace {

CallerArray own_part(const Binding& binding) {
  const Block& block = binding.block;
  if (block.size == 0) refuse({}, "it needs a slabflow_block whose size is sizeof(slabflow_block)");
  if (static_cast<unsigned>(block.dtype) >= dtype_count) refuse({}, "its dtype is no slabflow_dtype");
  if (block.ndim < 1 || block.ndim > max_axes) refuse({}, "it must have 1 to {} axes, not {}", max_axes, block.ndim);
  if (static_cast<unsigned>(binding.memory) > SLABFLOW_DEVICE_MEMORY) refuse({}, "its memory is no slabflow_memory");
  const auto coords = [&](const Index* values) { return Coords(std::span(values, block.ndim)); };
  const Coords shape = coords(block.global_shape);
  if (std::ranges::min(shape) < 0 || !is_addressable(shape)) refuse({}, "no array has the shape {}", describe(shape));
  Box box{coords(block.origin), coords(block.origin)};
  for (int axis = 0; axis < block.ndim; ++axis) {
    if (box.lo[axis] < 0 || block.shape[axis] < 0 || block.shape[axis] > shape[axis] - box.lo[axis])
      refuse({}, "along axis {}, {} elements from {} do not fit the length {}", axis, block.shape[axis], box.lo[axis],
             shape[axis]);
    box.hi[axis] += block.shape[axis];
  }
  View view{static_cast<std::byte*>(block.data), block.dtype, box, coords(block.strides)};
  if (std::ranges::count(view.strides, 0) == block.ndim) view.strides = dense_strides(box.shape());
  if (box.empty()) return {shape, {}, view, false};
  if (view.data == nullptr) refuse({}, "its data is NULL");
  if (reinterpret_cast<uintptr_t>(view.data) % bytes_of(view.dtype) != 0)
    refuse({}, "its data is not aligned for {}", name_of(view.dtype));
  if (view.strides.back() != 1) refuse({}, "its last stride must be 1; give a Fortran array's axes in reverse");
  return {shape, {}, view, binding.memory == SLABFLOW_DEVICE_MEMORY};
}

/// Each rank compares its own box with the others.
void check_cover(const CallerArray& array, int rank) {
  Index volume = 0;
  for (int other = 0; other < std::ssize(array.boxes); ++other) {
    if (other != rank && !intersection(array.boxes[other], array.boxes[rank]).empty())
      refuse({}, "the boxes of ranks {} and {} overlap; leave ghost cells out, and give strides", rank, other);
    volume += array.boxes[other].volume();
  }
  if (volume < array.shape.product())
    refuse({}, "the ranks' boxes hold only {} of its {} elements", volume, array.shape.product());
}

}  // namespace

CallerArrays gather_bindings(const Communicator& comm, const Bindings& bindings, bool are_inputs) {
  const char* kind = are_inputs ? "input" : "output";
  const auto about = [&](const std::string& name) { return Location{fmt::format("the bound {} '{}'", kind, name)}; };
  CallerArrays arrays;
  std::vector<std::string> summaries;
  comm.together([&] {
    for (const auto& entry : bindings) {
      const CallerArray& array = arrays[entry.first] =
          at_location(about(entry.first), [&] { return own_part(entry.second); });
      summaries.push_back(fmt::format("{} ({} {})", entry.first, describe(array.shape), name_of(array.own.dtype)));
    }
  });
  const std::string own = fmt::format("[{}]", fmt::join(summaries, ", "));
  const std::string first = comm.broadcast(own);
  comm.together([&] {
    if (own != first) refuse({}, "rank 0 has bound the {}s {}, but another has {}", kind, first, own);
  });
  for (auto& entry : arrays) {
    CallerArray& array = entry.second;
    const size_t axes = array.shape.size();
    std::vector<Index> corners(array.own.box.lo.begin(), array.own.box.lo.end());
    corners.insert(corners.end(), array.own.box.hi.begin(), array.own.box.hi.end());
    for (const std::vector<Index>& words : comm.all_gather(corners))
      array.boxes.push_back({Coords(std::span(words).first(axes)), Coords(std::span(words).last(axes))});
    if (are_inputs) comm.together([&] { at_location(about(entry.first), [&] { check_cover(array, comm.rank()); }); });
  }
  return arrays;
}

}  // namespace slabflow::library
