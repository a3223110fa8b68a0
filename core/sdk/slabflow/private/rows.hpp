// Walks several strided blocks of one shape, row by row.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "slabflow/plugin.hpp"
#include "slabflow/private/rows.cuh"
#include "slabflow/private/text.hpp"

namespace slabflow {

/// In elements, for the rows of a buffer. Long rows start on a cache line; for short ones that would waste too much.
inline Index row_alignment(Index length) { return length < 32 ? 1 : (length < 512 ? group_size : 32); }

inline Operand operand_of(const Block& block) {
  Operand operand{static_cast<char*>(block.data), {}};
  std::copy_n(block.strides, block.ndim, operand.strides);
  return operand;
}

/// Operands over one shape, with the axes that all of them cross evenly merged, so that rows are as long as can be.
class RowWalk {
 public:
  RowWalk(const Index* shape, int ndim, std::vector<Operand> operands) : operands_(std::move(operands)) {
    for (int axis = 0; axis < ndim; ++axis) {
      if (shape[axis] == 1) continue;
      const bool merges = axes_ > 0 && std::all_of(operands_.begin(), operands_.end(), [&](const Operand& operand) {
                            return operand.strides[axes_ - 1] == operand.strides[axis] * shape[axis];
                          });
      if (!merges) shape_[axes_++] = 1;
      shape_[axes_ - 1] *= shape[axis];
      for (Operand& operand : operands_) operand.strides[axes_ - 1] = operand.strides[axis];
    }
    if (axes_ == 0) {
      shape_[axes_++] = 1;
      for (Operand& operand : operands_) operand.strides[0] = 1;
    }
  }

  int axes() const { return axes_; }
  Index extent(int axis) const { return shape_[axis]; }
  Index row_length() const { return shape_[axes_ - 1]; }
  Index row_count() const { return element_count(shape_.data(), axes_ - 1); }
  const std::vector<Operand>& operands() const { return operands_; }
  /// The distance in elements between neighbours in a row.
  Index step(size_t operand) const { return operands_[operand].strides[axes_ - 1]; }

  /// Calls body(offsets) for each row in C order, with each operand's offset in elements.
  template <class Body>
  void for_each_row(Body&& body) const {
    if (row_length() == 0) return;
    std::vector<Index> offsets(operands_.size());
    std::array<Index, max_axes> position{};
    for (Index rows = row_count(); rows > 0; --rows) {
      body(static_cast<const Index*>(offsets.data()));
      for (int axis = axes_ - 2; axis >= 0; --axis) {
        const bool carries = ++position[axis] == shape_[axis];
        const Index moved = carries ? 1 - shape_[axis] : 1;
        for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += moved * operands_[i].strides[axis];
        if (!carries) break;
        position[axis] = 0;
      }
    }
  }

  /// The rows cut into groups for a GPU, aligned with the memory of the operand `leader`.
  GroupGrid groups(size_t leader, DType dtype) const {
    GroupGrid grid{};
    for (int axis = 0; axis < axes_; ++axis) grid.extents[axis] = static_cast<uint32_t>(shape_[axis]);
    grid.lead = rows_align(leader) ? misalignment(leader, dtype) : 0;
    grid.per_row = static_cast<uint32_t>(ceil_div(grid.lead + row_length(), group_size));
    grid.count = static_cast<uint32_t>(grid.per_row * row_count());
    return grid;
  }

  /// Whether a GPU can move each whole group of this operand at once.
  bool is_vector(size_t operand, DType dtype, const GroupGrid& grid) const {
    return rows_align(operand) && misalignment(operand, dtype) == grid.lead;
  }

  /// The template arguments of load_group and store_group for this operand.
  std::string access(size_t operand, DType dtype, const GroupGrid& grid) const {
    return std::string("<") + cuda_name_of(dtype) + (is_vector(operand, dtype, grid) ? ", true>" : ", false>");
  }

 private:
  bool rows_align(size_t operand) const {
    const Index* strides = operands_[operand].strides;
    return step(operand) == 1 && std::all_of(strides, strides + axes_ - 1, [](Index s) { return s % group_size == 0; });
  }
  uint32_t misalignment(size_t operand, DType dtype) const {
    return reinterpret_cast<uintptr_t>(operands_[operand].data) / bytes_of(dtype) % group_size;
  }

  std::vector<Operand> operands_;
  std::array<Index, max_axes> shape_{};
  int axes_ = 0;
};

/// A kernel `pointwise(GroupGrid grid, Operands<N> operands, more_parameters)` that runs `body` for each group `at`.
inline CudaKernel pointwise_kernel(const slabflow_source* headers, const std::string& include, const RowWalk& walk,
                                   const GroupGrid& grid, const std::string& more_parameters, const std::string& body) {
  constexpr Index threads = 256;
  const std::string program = kernel_source(
      include, joined(threads), "pointwise",
      joined("GroupGrid grid, Operands<", walk.operands().size(), "> operands", more_parameters),
      joined("const uint32_t group = blockIdx.x * ", threads, " + threadIdx.x;\nif (group >= grid.count) return;\n",
             "const GroupPlace<", walk.axes(), "> at(grid, group);\n", body));
  return {headers, program, "pointwise", {ceil_div(grid.count, threads), 1, 1}, {threads, 1, 1}};
}

}  // namespace slabflow
