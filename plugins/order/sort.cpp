#include "plugins/order/sort.cuh"

#include <algorithm>
#include <bit>
#include <numeric>

#include "plugins/order/operations.hpp"
#include "slabflow/private/rows.cuh"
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

Index key_bytes_of(DType dtype, bool with_positions) {
  return with_type(dtype, [](auto zero) { return Index{sizeof(OrderKey<decltype(zero)>)}; }) * (with_positions ? 2 : 1);
}

/// Strided lines that lie side by side share their cache lines, so the CPU fetches several together.
Index lines_at_once(Index length) { return length <= 1 << 14 ? 16 : 1; }

/// A stable sort by the upper 32 bits, a byte at a time. It needs no branch that depends on the data.
template <class Key>
void sort_by_upper_bytes(Key* keys, Key* spare, Index length) {
  const auto byte_of = [](Key key, int byte) {
    return static_cast<uint8_t>((key ^ lowest<Key>) >> (8 * (int{sizeof(Key)} - 4 + byte)));
  };
  std::array<std::array<uint32_t, 256>, 4> places{};
  for (Index i = 0; i < length; ++i) {
    for (int byte = 0; byte < 4; ++byte) ++places[byte][byte_of(keys[i], byte)];
  }
  for (int byte = 0; byte < 4; ++byte, std::swap(keys, spare)) {
    std::exclusive_scan(places[byte].begin(), places[byte].end(), places[byte].begin(), 0U);
    for (Index i = 0; i < length; ++i) spare[places[byte][byte_of(keys[i], byte)]++] = keys[i];
  }
}

template <class Order>
void sort_lines(const Lines& lines, void* workspace) {
  using T = typename Order::Element;
  constexpr Index least_for_bytes = 64;
  const Index length = lines.length;
  const Index most = lines.from.step == 1 ? 1 : lines_at_once(length);
  auto* keys = static_cast<typename Order::Key*>(workspace);
  std::array<const T*, 16> from{};
  std::array<typename Order::Output*, 16> to{};
  for (Index first = 0; first < lines.count; first += most) {
    const Index count = std::min(most, lines.count - first);
    for (Index line = 0; line < count; ++line) {
      from[line] = lines.first<const T>(lines.from, first + line);
      to[line] = lines.first<typename Order::Output>(lines.to, first + line);
    }
    for (Index i = 0; i < length; ++i) {
      for (Index line = 0; line < count; ++line)
        keys[line * length + i] = Order::of_input(from[line], lines.from.step, i);
    }
    for (auto* line = keys; line < keys + count * length; line += length) {
      if constexpr (sizeof(OrderKey<T>) == 4) {
        if (length >= least_for_bytes) {
          sort_by_upper_bytes(line, keys + most * length, length);
          continue;
        }
      }
      std::sort(line, line + length);
    }
    for (Index i = 0; i < length; ++i) {
      for (Index line = 0; line < count; ++line)
        to[line][i * lines.to.step] = Order::output_of(keys[line * length + i]);
    }
  }
}

}  // namespace

Schema Sort::schema() {
  return {
      .name = "sort",
      .help =
          "Sorts each line along an axis, with -0 before +0 and NaN last. A line must fit in the memory of one rank.",
      .result_help = "The input's type.",
      .pattern = SLABFLOW_DECLARED,
      .options =
          {{.name = "axis", .kind = SLABFLOW_OPTION_AXIS, .default_text = "-1", .help = "The axis to sort along."}},
      .example = "{op: sort, input: volume, axis: 2}"};
}

Schema Argsort::schema() {
  Schema schema = Sort::schema();
  schema.name = "argsort";
  schema.help = "Gives the indices that would sort each line along an axis. Equal elements keep their order.";
  schema.result_help = "int32.";
  schema.example = "{op: argsort, input: volume, axis: 2}";
  return schema;
}

Sort::Sort(const Request& request, Signature& signature, bool gives_positions)
    : axis_(axis_of(request)),
      gives_positions_(gives_positions),
      key_bytes_(key_bytes_of(request.input().dtype, gives_positions)) {
  if (!gives_positions) signature.keep_units();
  signature.drop_coordinates(axis_);
  declare_lines(request, signature, gives_positions ? SLABFLOW_INT32 : request.input().dtype,
                request.input().bound[axis_]);
}

Index Sort::workspace_bytes(const Index* shape, bool on_gpu) const {
  return on_gpu ? 0 : shape[axis_] * (lines_at_once(shape[axis_]) + 1) * key_bytes_;
}

void Sort::run_cpu(const Call& call) const {
  const Lines lines = lines_of(axis_, call.input(), call.output());
  with_type(call.input().dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    gives_positions_ ? sort_lines<ByPosition<T>>(lines, call->workspace)
                     : sort_lines<ByValue<T>>(lines, call->workspace);
  });
}

void Sort::run_cuda(const Call& call) const {
  constexpr uint32_t least_segment = 32;
  const Lines lines = lines_of(axis_, call.input(), call.output());
  const DType dtype = call.input().dtype;
  const std::string order = joined(gives_positions_ ? "ByPosition<" : "ByValue<", dtype, ">");
  const auto most_keys = static_cast<uint32_t>(sort_shared_bytes / key_bytes_);
  const uint32_t whole = std::bit_ceil(lines.length);
  const uint32_t segment = std::clamp(whole, least_segment, most_keys);
  const uint32_t width = most_keys / segment;
  const auto in_segments = [&](bool ends_merge) {
    const std::string body = joined("sort_segments<", order, ", ", segment, ", ", width, ", ", ends_merge, ">(lines);");
    call.launch(sort_kernel("", body, ceil_div(lines.count, width) * ceil_div(lines.length, segment)), &lines);
  };
  in_segments(false);
  const uint32_t pairs = whole / 2;
  const CudaKernel step = sort_kernel(", uint32_t pairs, uint32_t distance, bool mirrors",
                                      joined("merge_step<", order, ">(lines, pairs, distance, mirrors);"),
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
