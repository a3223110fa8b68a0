#include "plugins/filter/bit_morphology.hpp"

#include <map>

#include "plugins/filter/bit_morphology.cuh"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/workspace.hpp"

namespace slabflow {

// Rows of the footprint that have the same columns are joined first, and then shifted once for all of them.
std::optional<BitMorphology> BitMorphology::of(const Footprint& footprint, int ndim, Join join) {
  constexpr Index most_operations = 8000;
  const int last = ndim - 1;
  std::map<Offset, std::vector<int>> columns_of_row;
  for (Offset offset : footprint.offsets()) {
    for (int axis = 0; axis < ndim; ++axis) offset.at(axis) += footprint.reach.before.at(axis);
    const int column = std::exchange(offset.at(last), 0);
    columns_of_row[offset].push_back(column);
  }
  std::map<std::vector<int>, std::vector<Offset>> rows_with_columns;
  for (const auto& [row, columns] : columns_of_row) rows_with_columns[columns].push_back(row);

  const char* joining = join == Join::least ? " & " : " | ";
  const char* neutral = join == Join::least ? "~0U" : "0U";
  std::string text =
      joined("struct Taps { static __device__ uint32_t of(const uint32_t* corner, const int* strides) {\n",
             "uint32_t result = ", neutral, ";\n");
  Index operations = 0;
  for (const auto& [columns, rows] : rows_with_columns) {
    text += "{\n";
    for (int word = columns.front() / 32; word <= ceil_div(columns.back(), 32); ++word) {
      append(text, "const uint32_t word", word, " = ", neutral);
      for (const Offset& row : rows) {
        append(text, joining, "__ldg(corner + (", word);
        for (int axis = 0; axis < last; ++axis) append(text, " + ", row.at(axis), " * strides[", axis, "]");
        text += "))";
      }
      text += ";\n";
      operations += std::ssize(rows);
    }
    for (const int column : columns) {
      append(text, "result = result", joining, "__funnelshift_r(word", column / 32, ", word", ceil_div(column, 32),
             ", ", column % 32, ");\n");
    }
    text += "}\n";
    operations += std::ssize(columns);
    if (operations > most_operations) return std::nullopt;
  }
  return BitMorphology(footprint.reach, ndim, text + "return result;\n}};");
}

Index BitMorphology::workspace_bytes(const Index* shape) const {
  std::array<Index, max_axes> reached{};
  for (int axis = 0; axis < ndim_; ++axis) reached.at(axis) = shape[axis] + reach_.size(axis) - 1;
  WorkspaceLayout memory;
  [[maybe_unused]] const std::array masks{BitMask(reached.data(), ndim_, memory), BitMask(shape, ndim_, memory)};
  return memory.bytes();
}

void BitMorphology::run_cuda(const Call& call) const {
  const Block reached = grown(call.input(), reach_);
  WorkspaceLayout memory(call->workspace);
  // The last word of a row may read one beyond it, for bits that lie beyond the output.
  const BitMask from(reached.shape, ndim_, memory);
  const BitMask to(call.output().shape, ndim_, memory);
  BitWindow window{from.operand(), to.words, {}, static_cast<uint32_t>(to.word_count)};
  std::copy_n(call.output().shape, ndim_, window.extents);
  window.extents[ndim_ - 1] = static_cast<uint32_t>(to.words_in_row);
  constexpr const char* header = "plugins/filter/bit_morphology.cuh";
  const Launcher packer(call, filter_headers, header);
  from.pack(packer, reached, false);
  Launcher(call, filter_headers, header, taps_)
      .run(joined("apply_bit_window<Taps, ", ndim_, ">"), window.words, window);
  to.unpack(packer, call.output());
}

}  // namespace slabflow
