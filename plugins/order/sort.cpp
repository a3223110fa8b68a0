#include "plugins/order/sort.cuh"

#include <algorithm>
#include <bit>

#include "plugins/order/operations.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

CudaKernel sort_kernel(const char* more_parameters, const std::string& body, Index blocks) {
  const std::string parameters = joined("const __grid_constant__ Lines lines", more_parameters);
  return {order_headers,
          kernel_source("plugins/order/sort.cuh", joined(sort_threads), "sort", parameters, body),
          "sort",
          {blocks, 1, 1},
          {sort_threads, 1, 1}};
}

}  // namespace

Schema Sort::schema() {
  return {
      .name = "sort",
      .help =
          "Sorts each line along an axis, with -0 before +0 and NaN last. A line must fit in the memory of one rank.",
      .result_help = "The input's type.",
      .pattern = SLABFLOW_DECLARED,
      .options = {
          {.name = "axis", .kind = SLABFLOW_OPTION_AXIS, .default_text = "-1", .help = "The axis of the lines."}}};
}

Sort::Sort(const Request& request, Signature& signature) : axis_(axis_of(request)) {
  declare_lines(request, signature, request.input().dtype, request.input().bound[axis_]);
}

void Sort::run_cpu(const Call& call) const {
  const Lines lines = lines_of(axis_, call.input(), call.output());
  with_type(call.input().dtype, [&](auto zero) {
    using T = decltype(zero);
    auto* keys = static_cast<OrderKey<T>*>(call->workspace);
    for (uint32_t line = 0; line < lines.count; ++line) {
      const T* from = lines.first<const T>(lines.from, line);
      T* to = lines.first<T>(lines.to, line);
      for (Index i = 0; i < lines.length; ++i) keys[i] = sort_key(from[i * lines.from.step]);
      std::sort(keys, keys + lines.length);
      for (Index i = 0; i < lines.length; ++i) to[i * lines.to.step] = from_order_key<T>(keys[i]);
    }
  });
}

void Sort::run_cuda(const Call& call) const {
  constexpr uint32_t least_segment = 32;
  const Lines lines = lines_of(axis_, call.input(), call.output());
  const DType dtype = call.input().dtype;
  const auto most_keys =
      with_type(dtype, [](auto zero) { return uint32_t{sort_shared_bytes / sizeof(OrderKey<decltype(zero)>)}; });
  const uint32_t whole = std::bit_ceil(lines.length);
  const uint32_t segment = std::clamp(whole, least_segment, most_keys);
  const uint32_t width = most_keys / segment;
  const auto in_segments = [&](bool ends_merge) {
    const std::string body = joined("sort_segments<", dtype, ", ", segment, ", ", width, ", ", ends_merge, ">(lines);");
    call.launch(sort_kernel("", body, ceil_div(lines.count, width) * ceil_div(lines.length, segment)), &lines);
  };
  in_segments(false);
  const uint32_t pairs = whole / 2;
  const CudaKernel step = sort_kernel(", uint32_t pairs, uint32_t distance, bool mirrors",
                                      joined("merge_step<", dtype, ">(lines, pairs, distance, mirrors);"),
                                      ceil_div(Index{pairs} * lines.count, sort_threads));
  for (uint32_t half = segment; half < whole; half *= 2) {
    for (uint32_t distance = half; distance >= segment; distance /= 2) {
      const bool mirrors = distance == half;
      call.launch(step, &lines, &pairs, &distance, &mirrors);
    }
    in_segments(true);
  }
}

}  // namespace slabflow
