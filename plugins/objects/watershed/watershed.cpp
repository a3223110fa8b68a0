#include "plugins/objects/watershed/watershed.hpp"

#include "plugins/objects/connectivity.hpp"
#include "plugins/objects/watershed/fronts.cuh"
#include "slabflow/private/bits.hpp"
#include "slabflow/private/modes.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

constexpr const char* too_high =
    "the input holds the greatest value of its 64-bit integer type, which watershed reserves; leave those elements out "
    "with 'mask', or lower them";

/// Gives the type of the heights. The steps across a plateau have it too, so it must hold the number of elements.
DType height_type_of(const Array& input) {
  const bool is_narrow = bytes_of(input.dtype) < 4 || input.dtype == SLABFLOW_FLOAT32;
  return is_narrow && element_count(input.bound, input.ndim) < highest<int32_t> ? SLABFLOW_INT32 : SLABFLOW_INT64;
}

/// Gives the position among the inputs of an option that must have the shape of the first.
int input_like_first(const Request& request, const char* option) {
  const auto position = static_cast<int>(request.integer(option));
  const Array& first = request.input();
  const Array& other = request.input(position);
  if (other.ndim != first.ndim ||
      ((first.open_axes | other.open_axes) == 0 && !std::equal(first.shape, first.shape + first.ndim, other.shape)))
    throw OptionError(option, joined("'", option, "' must have the shape of the input"));
  return position;
}

template <class T, class Height>
void write_heights(const RowWalk& walk) {
  constexpr Height outside = highest<Height>;
  bool is_too_high = false;
  walk.for_each_row([&, length = walk.row_length()](const Index* offsets) {
    Height* heights = reinterpret_cast<Height*>(walk.operands()[0].data) + offsets[0];
    const T* values = reinterpret_cast<const T*>(walk.operands()[1].data) + offsets[1];
    const uint8_t* mask = reinterpret_cast<const uint8_t*>(walk.operands()[2].data) + offsets[2];
    const std::array steps{walk.step(0), walk.step(1), walk.step(2)};
    for (Index i = 0; i < length; ++i) {
      const T value = values[i * steps[1]];
      const bool is_inside = mask[i * steps[2]] != 0;
      const auto height = height_of<Height>(value);
      heights[i * steps[0]] = is_inside ? height : outside;
      if constexpr (sizeof(T) == 8) is_too_high = is_too_high || (is_inside && height == outside);
    }
  });
  if (is_too_high) throw std::runtime_error(too_high);
}

}  // namespace

Schema Watershed::schema() {
  Schema schema{
      .name = "watershed",
      .help =
          "Segments an array by taking its values as heights and flooding them from markers. Each element gets the "
          "label of the marker whose flood reaches it first.",
      .result_help = "Labels in the type of the markers, with 0 where no flood arrives.",
      .pattern = SLABFLOW_EXPANDED,
      .options = {
          {.name = "markers",
           .kind = SLABFLOW_OPTION_INPUT,
           .flags = SLABFLOW_OPTION_REQUIRED,
           .help = "Where the floods start: integer labels in the input's shape, with 0 where there is no marker."},
          {.name = "mask",
           .kind = SLABFLOW_OPTION_INPUT,
           .help = "An array of the input's shape. Only the elements where it is not zero are flooded."}}};
  std::ranges::copy(Connectivity::options(), std::back_inserter(schema.options));
  schema.example = "{op: watershed, input: -volume, markers: markers, mask: mask}";
  return schema;
}

Watershed::Watershed(const Request& request, Signature& signature) {
  // This only checks the options.
  Connectivity::of(request);
  const int given_markers = input_like_first(request, "markers");
  const DType label_type = request.input(given_markers).dtype;
  if (is_real(label_type))
    throw OptionError("markers", joined("'markers' must be integers, not ", name_of(label_type),
                                        "; op: label makes such integers from a mask"));
  const int mask = request.given("mask") ? signature.formula("a != 0", {input_like_first(request, "mask")})
                                         : signature.formula("true", {});
  const DType type = height_type_of(request.input());
  const Index outside = type == SLABFLOW_INT32 ? highest<int32_t> : highest<int64_t>;
  const std::vector<Setting> window{Setting::own("connectivity"),
                                    Setting::own("axes"),
                                    {"mode", {constant_mode}},
                                    {"cval", {static_cast<double>(outside)}}};
  const auto until_settled = [&](const char* operation, int first, int fixed, const Setting* more) {
    std::vector<Setting> settings = window;
    if (more != nullptr) settings.push_back(*more);
    const int state = signature.begin_loop(first, SLABFLOW_UNTIL_SETTLED);
    return signature.end_loop(state, signature.step(operation, {state, fixed}, settings));
  };
  const int heights = signature.step("_heights", {0, mask});
  const int markers = signature.formula("where(b, a, a != a)", {given_markers, mask}, label_type);
  const int first_levels = signature.formula(joined("where(a != 0, b, ", outside, ")"), {markers, heights}, type);
  const int levels = until_settled("_flood", first_levels, heights, nullptr);
  const int first_steps = signature.formula(joined("where(a != 0, 0, ", outside, ")"), {markers}, type);
  const Setting counting{"counts_steps", {1}};
  const int steps = until_settled("_flood", first_steps, levels, &counting);
  signature.give(until_settled("_descend", markers, signature.step("_downhill", {levels, steps}, window), nullptr));
}

Schema Heights::schema() {
  return {.name = "_heights", .help = "Gives the heights of a masked landscape.", .min_inputs = 2, .max_inputs = 2};
}

Heights::Heights(const Request& request, Signature& signature) { signature.result(height_type_of(request.input())); }

void Heights::run_cpu(const Call& call) {
  const Block& output = call.output();
  const RowWalk walk(output.shape, output.ndim,
                     {operand_of(output), operand_of(call.input(0)), operand_of(call.input(1))});
  with_type(call.input().dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    if constexpr (sizeof(OrderKey<T>) == 4) {
      if (output.dtype == SLABFLOW_INT32) return write_heights<T, int32_t>(walk);
    }
    write_heights<T, int64_t>(walk);
  });
}

void Heights::run_cuda(const Call& call) {
  const Block& output = call.output();
  const DType dtype = call.input().dtype;
  const RowWalk walk(output.shape, output.ndim,
                     {operand_of(output), operand_of(call.input(0)), operand_of(call.input(1))});
  const HeightMap map{walk.groups(0, output.dtype), walk.operands()[0], walk.operands()[1], walk.operands()[2],
                      static_cast<int32_t*>(call->workspace)};
  const bool is_vector = walk.is_vector(0, output.dtype, map.grid) && walk.is_vector(1, dtype, map.grid);
  const bool may_fail = bytes_of(dtype) == 8 && !is_real(dtype);
  constexpr int32_t no = 0;
  if (may_fail) call.upload(map.is_too_high, &no, sizeof(no));
  const Launcher launcher(call, objects_headers, "plugins/objects/watershed/fronts.cuh");
  launcher.run(
      joined("write_heights<", stored_type_of(dtype), ", ", output.dtype, ", ", walk.axes(), ", ", is_vector, ">"),
      map.grid.count, map);
  if (may_fail && launcher.fetch(map.is_too_high) != 0) throw std::runtime_error(too_high);
}

}  // namespace slabflow
