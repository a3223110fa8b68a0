#include "plugins/shape/take.cuh"

#include <cstring>

#include "plugins/shape/operations.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {

extern const slabflow_source shape_headers[];

namespace {

/// A table with a longer axis may pass by each block of indices in layers, and so need not fit in memory.
constexpr Index longest_whole_table = 1 << 16;

/// The most that a thread block may ask for, from the table of compute capabilities in CUDA's programming guide.
Index shared_bytes_of(int capability) {
  if (capability == 90 || capability == 100) return 227 << 10;
  return capability == 80 ? 163 << 10 : (capability > 80 ? 99 << 10 : 64 << 10);
}

template <class Word, class Integer>
Stray take_rows(const RowWalk& walk, const TakenAxis& axis) {
  Stray stray{};
  walk.for_each_row([&, length = walk.row_length()](const Index* offsets) {
    Word* to = reinterpret_cast<Word*>(walk.operands()[0].data) + offsets[0];
    const Integer* indices = reinterpret_cast<const Integer*>(walk.operands()[1].data) + offsets[1];
    const Word* table = reinterpret_cast<const Word*>(walk.operands()[2].data) + offsets[2];
    const std::array steps{walk.step(0), walk.step(1), walk.step(2)};
    const TakenAxis own = axis;
    const bool is_run = steps == std::array<Index, 3>{1, 0, 1};
    for (Index i = 0; i < (is_run ? 1 : length); ++i) {
      const Index place = own.place_of(indices[i * steps[1]]);
      if (place == TakenAxis::out_of_range)
        stray = {1, static_cast<Index>(indices[i * steps[1]])};  // NOLINT(bugprone-signed-char-misuse)
      if (place >= 0 && is_run) std::memcpy(to, table + place * own.stride, length * sizeof(Word));
      if (place >= 0 && !is_run) to[i * steps[0]] = table[i * steps[2] + place * own.stride];
    }
  });
  return stray;
}

}  // namespace

Schema Take::schema() {
  return {
      .name = "take",
      .help = "Picks slices along an axis, either by their indices as numpy.take does, or by a mask.",
      .result_help =
          "The input's type. The axes of the indices replace the axis that is picked from. With a mask, that axis has "
          "one entry for each true element.",
      .pattern = SLABFLOW_DECLARED,
      .options =
          {{.name = "axis", .kind = SLABFLOW_OPTION_AXIS, .default_text = "0", .help = "The axis to pick from."},
           {.name = "indices",
            .kind = SLABFLOW_OPTION_INPUT,
            .help = "The indices to pick, as integers in any shape. Negative ones count from the end."},
           {.name = "where",
            .kind = SLABFLOW_OPTION_INPUT,
            .help =
                "A mask to use instead of indices: a bool array with one axis, which is true for the slices to keep."}},
      .complex_use = SLABFLOW_TAKES_COMPLEX,
      .example = "{op: take, input: volume, axis: 0, where: angles < 90}"};
}

Take::Take(const Request& request, Signature& signature) : axis_(static_cast<int>(request.integer("axis"))) {
  signature.keep_units();
  if (request.given("where") || !request.given("indices"))
    throw std::invalid_argument("it needs 'indices' or 'where', but not both");
  const Array& table = request.input();
  const Array& indices = request.input(1);
  if (is_real(indices.dtype) || indices.dtype == SLABFLOW_BOOL)
    throw OptionError("indices", joined("'indices' must be integers, not ", name_of(indices.dtype),
                                        is_real(indices.dtype) ? "; convert them with 'dtype'"
                                                               : "; to pick by a mask, give it as 'where' instead"));
  if (indices.ndim == 0) {
    // As a list of one, the index lets the plan read just the slice that it names.
    const int list = signature.step("stack", {1});
    const int slice = signature.step("take", {0}, {Setting::own("axis"), {"indices", {static_cast<double>(list)}}});
    std::string selection;
    for (int axis = 0; axis < axis_; ++axis) selection += ":,";
    signature.give(signature.step("select", {slice}, {{.name = "select", .text = selection + "0"}}));
    return;
  }
  Array result = table;
  result.ndim += indices.ndim - 1;
  if (result.ndim > max_axes)
    throw OptionError("indices", joined("the result would have more than ", max_axes, " axes"));
  std::array accesses{InputAccess(0, table), InputAccess(1, indices)};
  for (int axis = 0; axis < result.ndim; ++axis) {
    const bool is_index = axis >= axis_ && axis < axis_ + indices.ndim;
    const int own = is_index ? axis - axis_ : (axis < axis_ ? axis : axis - indices.ndim + 1);
    result.shape[axis] = (is_index ? indices : table).shape[own];
    result.bound[axis] = (is_index ? indices : table).bound[own];
    accesses.at(is_index ? 1 : 0).follow(own, axis);
  }
  accesses[0].axes[axis_].indexed_by = 1;
  if (table.bound[axis_] > longest_whole_table ||
      (table.bound[axis_] > 1 && element_count(table.bound, table.ndim) > 16 * longest_whole_table))
    accesses[0].in_layers(axis_);
  for (const InputAccess& access : accesses) signature.access(access);
  signature.result(result);
}

RowWalk Take::walk_of(const Call& call) const {
  const Block& output = call.output();
  const Block& indices = call.input(1);
  std::vector<Operand> operands{
      operand_of(output), {static_cast<char*>(indices.data), {}}, {static_cast<char*>(call.input().data), {}}};
  std::copy_n(indices.strides, indices.ndim, operands[1].strides + axis_);
  for (int axis = 0; axis < call.input().ndim; ++axis) {
    if (axis != axis_) operands[2].strides[axis < axis_ ? axis : axis + indices.ndim - 1] = call.input().strides[axis];
  }
  return {output.shape, output.ndim, std::move(operands)};
}

TakenAxis Take::axis_of(const Call& call) const {
  const Block& table = call.input();
  return {table.global_shape[axis_], table.origin[axis_], table.shape[axis_], table.strides[axis_]};
}

void Take::report(const Call& call, const Stray& stray) const {
  if (stray.is_found == 0) return;
  const std::string index =
      call.input(1).dtype == SLABFLOW_UINT64 ? joined(static_cast<uint64_t>(stray.index)) : joined(stray.index);
  throw std::out_of_range(
      joined("the index ", index, " is outside axis ", axis_, ", whose length is ", axis_of(call).length));
}

void Take::run_cpu(const Call& call) const {
  with_word(call.output().dtype, [&](auto element) {
    with_type(call.input(1).dtype, [&](auto index) {
      using Integer = decltype(index);
      if constexpr (!is_float<Integer> && !is_same<Integer, bool>)
        report(call, take_rows<decltype(element), Integer>(walk_of(call), axis_of(call)));
    });
  });
}

void Take::run_cuda(const Call& call) const {
  const RowWalk walk = walk_of(call);
  const TakenAxis axis = axis_of(call);
  const DType dtype = call.output().dtype;
  const DType integer = call.input(1).dtype;
  const GroupGrid grid = walk.groups(0, dtype);
  const Index line_bytes = axis.count * bytes_of(dtype);
  const bool shares = call.input().ndim == 1 && line_bytes <= shared_bytes_of(call->capability) &&
                      grid.count >= axis.count * call->multiprocessors;
  const Index threads = shares ? 1024 : 256;
  const std::string body =
      joined("take<", cuda_word_of(dtype), ", ", integer, ", ", walk.axes(), ", ", walk.is_vector(0, dtype, grid), ", ",
             walk.is_vector(1, integer, grid), ", ", shares, ">(grid, operands, axis, stray);");
  const CudaKernel kernel{shape_headers,
                          kernel_source("plugins/shape/take.cuh", joined(threads), "take_elements",
                                        "const __grid_constant__ GroupGrid grid, const __grid_constant__ Operands<3> "
                                        "operands, const __grid_constant__ TakenAxis axis, Stray* stray",
                                        body),
                          "take_elements",
                          {shares ? call->multiprocessors : ceil_div(grid.count, threads), 1, 1},
                          {threads, 1, 1},
                          shares ? line_bytes : 0};
  Stray stray{};
  call.upload(call->workspace, &stray, sizeof(stray));
  call.launch(kernel, &grid, walk.operands().data(), &axis, &call->workspace);
  call.download(&stray, call->workspace, sizeof(stray));
  report(call, stray);
}

}  // namespace slabflow
