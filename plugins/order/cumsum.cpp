#include "plugins/order/cumsum.cuh"

#include "plugins/order/operations.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

DType sum_type(const Request& request) {
  const Array& input = request.input();
  if (input.ndim > 1 && !request.given("axis"))
    throw std::invalid_argument(joined("its input has ", input.ndim, " axes, so it needs 'axis'"));
  return is_real(input.dtype) ? input.dtype : SLABFLOW_INT64;
}

/// Takes several lines at once, since each addition waits for the one before it.
template <class T, uint32_t Width>
void sum_lines(const Lines& lines, uint32_t first, uint32_t end) {
  using Result = typename RunningSum<T>::Result;
  for (uint32_t line = first; line < end; line += Width) {
    std::array<const T*, Width> from{};
    std::array<Result*, Width> to{};
    std::array<RunningSum<T>, Width> running{};
    for (uint32_t i = 0; i < Width; ++i) {
      from[i] = lines.first<const T>(lines.from, line + i);
      to[i] = lines.first<Result>(lines.to, line + i);
    }
    for (Index along = 0; along < lines.length; ++along) {
      for (uint32_t i = 0; i < Width; ++i)
        to[i][along * lines.to.step] = running[i].add(from[i][along * lines.from.step]);
    }
  }
}

}  // namespace

Schema Cumsum::schema() {
  return {
      .name = "cumsum",
      .help =
          "The running sum along an axis. A line along it must fit in the memory of one rank, and is added up by one "
          "thread.",
      .result_help = "For integers int64, which wraps as in NumPy. Otherwise the input's type, accumulated in float64.",
      .pattern = SLABFLOW_DECLARED,
      .options = {{.name = "axis", .kind = SLABFLOW_OPTION_AXIS, .help = "Required if the input has several."}}};
}

Cumsum::Cumsum(const Request& request, Signature& signature) : AlongLines(request, signature, sum_type(request)) {}

void Cumsum::run_cpu(const Call& call) const {
  // Contiguous lines compete for the same sets of the cache, and those side by side share its lines.
  constexpr uint32_t rows_at_once = 4;
  constexpr uint32_t columns_at_once = 16;
  const Lines lines = lines_of(call);
  with_type(call.input().dtype, [&](auto zero) {
    using T = decltype(zero);
    const uint32_t wide_end = lines.from.step == 1 ? 0 : lines.count / columns_at_once * columns_at_once;
    const uint32_t narrow_end = lines.count / rows_at_once * rows_at_once;
    sum_lines<T, columns_at_once>(lines, 0, wide_end);
    sum_lines<T, rows_at_once>(lines, wide_end, narrow_end);
    sum_lines<T, 1>(lines, narrow_end, lines.count);
  });
}

void Cumsum::run_cuda(const Call& call) const {
  constexpr uint32_t least_turned_length = 8;
  const Lines lines = lines_of(call);
  const bool are_rows = lines.from.step == 1 && lines.to.step == 1 && lines.length >= least_turned_length;
  const std::string body = joined(are_rows ? "sum_rows<" : "sum_columns<", call.input().dtype, ">(lines);");
  call.launch({order_headers,
               kernel_source("plugins/order/cumsum.cuh", joined(cumsum_threads), "cumsum",
                             "const __grid_constant__ Lines lines", body),
               "cumsum",
               {ceil_div(lines.count, cumsum_threads), 1, 1},
               {cumsum_threads, 1, 1}},
              &lines);
}

}  // namespace slabflow
