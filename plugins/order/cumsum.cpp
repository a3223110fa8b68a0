#include "plugins/order/cumsum.cuh"

#include <algorithm>

#include "plugins/order/operations.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

DType sum_type(const Request& request) {
  const Array& input = request.input();
  if (input.ndim > 1 && !request.given("axis"))
    throw std::invalid_argument(
        joined("its input has ", input.ndim, " axes, so it needs 'axis' to say which one to sum along"));
  return is_real(input.dtype) ? input.dtype : SLABFLOW_INT64;
}

/// Takes several lines at once, since each addition waits for the one before it.
template <class T, bool Totals, uint32_t Width>
void sum_abreast(const Lines& lines, uint32_t first, uint32_t end) {
  using Result = typename RunningSum<T>::Result;
  for (uint32_t line = first; line < end; line += Width) {
    std::array<const T*, Width> from{};
    std::array<Result*, Width> to{};
    std::array<RunningSum<T>, Width> running{};
    for (uint32_t i = 0; i < Width; ++i) {
      from[i] = lines.first<const T>(lines.from, line + i);
      to[i] = lines.first<Result>(lines.to, line + i);
      running[i].begin(lines, line + i);
    }
    for (Index along = 0; along < lines.length; ++along) {
      for (uint32_t i = 0; i < Width; ++i) {
        const Result sum = running[i].add(from[i][along * lines.from.step]);
        if constexpr (!Totals) to[i][along * lines.to.step] = sum;
      }
    }
    for (uint32_t i = 0; Totals && i < Width; ++i) running[i].give_total(lines, line + i);
  }
}

template <class T, bool Totals>
void sum_on_cpu(const Lines& lines) {
  // Contiguous lines compete for the same sets of the cache, and those side by side share its lines.
  constexpr uint32_t rows_at_once = 4;
  constexpr uint32_t columns_at_once = 16;
  const uint32_t wide_end = lines.from.step == 1 ? 0 : lines.count / columns_at_once * columns_at_once;
  const uint32_t narrow_end = lines.count / rows_at_once * rows_at_once;
  sum_abreast<T, Totals, columns_at_once>(lines, 0, wide_end);
  sum_abreast<T, Totals, rows_at_once>(lines, wide_end, narrow_end);
  sum_abreast<T, Totals, 1>(lines, narrow_end, lines.count);
}

/// Makes each line into `count` lines of this length. Each side's lines begin so many elements after one another.
Lines in_segments(Lines lines, Index count, Index length, const std::array<Index, 3>& distances) {
  std::shift_right(lines.extents, lines.extents + max_axes, 1);
  lines.extents[0] = static_cast<uint32_t>(count);
  for (size_t i = 0; Lines::Side * side : {&lines.from, &lines.to, &lines.start}) {
    std::shift_right(side->strides, side->strides + max_axes, 1);
    side->strides[0] = distances.at(i++) * side->step;
  }
  ++lines.axes;
  lines.count *= count;
  lines.length = static_cast<uint32_t>(length);
  return lines;
}

/// The block from this index of an axis on.
Block from_index(Block block, int axis, Index index) {
  block.data =
      static_cast<char*>(block.data) + (index - block.origin[axis]) * block.strides[axis] * bytes_of(block.dtype);
  return block;
}

Schema schema_of_step(const char* name, int inputs) {
  return {.name = name,
          .pattern = SLABFLOW_DECLARED,
          .min_inputs = inputs,
          .max_inputs = inputs,
          .options = {{.name = "axis", .kind = SLABFLOW_OPTION_AXIS}}};
}

}  // namespace

Schema Cumsum::schema() {
  return {.name = "cumsum",
          .help = "Gives the running sum along an axis.",
          .result_help =
              "Integers give int64, which wraps around on overflow as in NumPy. Other inputs keep their type, but are "
              "added up in float64.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "axis",
                       .kind = SLABFLOW_OPTION_AXIS,
                       .help = "The axis to sum along. It is required if the input has several axes."}},
          .complex_use = SLABFLOW_COMPLEX_BY_PARTS,
          .example = "{op: cumsum, input: volume, axis: 0}"};
}

Cumsum::Cumsum(const Request& request, Signature& signature) : Cumsum(request) {
  for (int axis = 0; axis < request.input().ndim; ++axis) signature.sample_axis(axis, axis);
  constexpr Index longest_line = 1 << 16;
  const Index length = request.input().bound[axis_];
  declare_lines(request, signature, sum_type(request), length);
  if (length <= longest_line) return;
  const std::vector<Setting> axis{{"axis", {static_cast<double>(axis_)}}};
  const int starts = signature.step("cumsum", {signature.step("_segment_totals", {0}, axis)}, axis);
  signature.give(signature.step("_segment_cumsum", {0, starts}, axis));
}

void Cumsum::sum_lines(const Call& call, const Lines& lines, bool totals) {
  constexpr uint32_t least_turned_length = 8;
  const DType dtype = call.input(call.input_count() - 1).dtype;
  if (call->capability == 0)
    return with_type(dtype, [&](auto zero) {
      (totals ? sum_on_cpu<decltype(zero), true> : sum_on_cpu<decltype(zero), false>)(lines);
    });
  const bool are_rows = lines.from.step == 1 && lines.to.step == 1 && lines.length >= least_turned_length;
  const std::string body = joined(are_rows ? "sum_rows<" : "sum_columns<", dtype, ", ", totals, ">(lines);");
  call.launch({order_headers,
               kernel_source("plugins/order/cumsum.cuh", joined(cumsum_threads), "cumsum",
                             "const __grid_constant__ Lines lines", body),
               "cumsum",
               {ceil_div(lines.count, cumsum_threads), 1, 1},
               {cumsum_threads, 1, 1}},
              &lines);
}

Schema SegmentTotals::schema() { return schema_of_step("_segment_totals", 1); }

SegmentTotals::SegmentTotals(const Request& request, Signature& signature) : Cumsum(request) {
  Array totals = request.input();
  InputAccess access(0, totals);
  for (int axis = 0; axis < totals.ndim; ++axis) access.follow(axis, axis);
  signature.access(access.follow(axis_, axis_, segment_length, 0, segment_length));
  // The last segment is the only one that may be short, and no later segment needs its total.
  for (Index* length : {&totals.shape[axis_], &totals.bound[axis_]})
    *length = std::max<Index>(*length - 1, 0) / segment_length;
  totals.dtype = is_real(totals.dtype) ? SLABFLOW_FLOAT64 : SLABFLOW_INT64;
  totals.real_dtype = SLABFLOW_FLOAT64;
  signature.result(totals);
}

void SegmentTotals::run_cpu(const Call& call) const {
  sum_lines(call,
            in_segments(lines_of(axis_, call.input(), call.output()), call.output().shape[axis_], segment_length,
                        {segment_length, 1, 0}),
            true);
}

Schema SegmentCumsum::schema() { return schema_of_step("_segment_cumsum", 2); }

SegmentCumsum::SegmentCumsum(const Request& request, Signature& signature) : Cumsum(request) {
  InputAccess starts(1, request.input(1));
  for (int axis = 0; axis < request.input().ndim; ++axis) starts.follow(axis, axis);
  starts.follow(axis_, axis_, 1, -segment_length).axes[axis_].divisor = segment_length;
  // The input is declared last, so that the result's length is known to be the same as its own.
  signature.access(starts);
  declare_lines(request, signature, sum_type(request), segment_length);
}

void SegmentCumsum::run_cpu(const Call& call) const {
  const Block& output = call.output();
  const Index end = output.origin[axis_] + output.shape[axis_];
  // The first segment of a line has no total to start from, and the last may be short. Those between take one launch.
  for (Index first = output.origin[axis_]; first < end;) {
    const Index length = std::min(end - first, segment_length);
    const Index count = first == 0 ? 1 : (end - first) / length;
    const Block start = first == 0 ? Block{} : from_index(call.input(0), axis_, first / segment_length - 1);
    const Lines lines = lines_of(axis_, from_index(call.input(1), axis_, first), from_index(output, axis_, first),
                                 first == 0 ? nullptr : &start);
    sum_lines(call, in_segments(lines, count, length, {length, length, 1}), false);
    first += count * length;
  }
}

}  // namespace slabflow
