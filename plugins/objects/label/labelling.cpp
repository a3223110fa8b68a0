#include "plugins/objects/label/labelling.hpp"

namespace slabflow {
namespace {

AxisFlags wrapped_axes(const Request& request) {
  AxisFlags wraps;
  for (int axis = 0; axis < request.input().ndim; ++axis) wraps[axis] = request.number("wrap", axis) != 0;
  return wraps;
}

}  // namespace

Schema Labelling::schema_of(Purpose purpose) {
  constexpr std::array<std::array<const char*, 4>, 4> texts{{
      {"label",
       "Finds the connected objects of non-zero elements, and numbers them from 1 in the order in which they first "
       "occur.",
       ".labels holds each element's object number, or 0, as int32 (int64 from 2^31 elements on). .count is the number "
       "of objects.",
       "{op: label, input: mask, connectivity: 3}"},
      {"fill_holes", "Fills the regions of zeros that do not reach the array's border.", "A bool mask.",
       "{op: fill_holes, input: mask, axes: [1, 2]}"},
      {"clear_border", "Removes the objects of non-zero elements that reach the array's border.", "A bool mask.",
       "{op: clear_border, input: mask}"},
      {"remove_small_objects", "Removes the objects of non-zero elements that have fewer than min_size elements.",
       "A bool mask.", "{op: remove_small_objects, input: mask, min_size: 20}"},
  }};
  const auto& [name, help, result, example] = texts.at(static_cast<size_t>(purpose));
  Schema schema{
      .name = name, .help = help, .result_help = result, .pattern = SLABFLOW_KEYED, .options = Connectivity::options()};
  if (purpose == Purpose::label) {
    schema.options.push_back({.name = "wrap",
                              .kind = SLABFLOW_OPTION_FLAG,
                              .flags = SLABFLOW_OPTION_PER_AXIS,
                              .default_text = "false",
                              .help = "Treats the axis as periodic, so that objects connect across its two ends."});
  }
  if (purpose == Purpose::remove_small_objects) {
    schema.options.insert(schema.options.begin(), {.name = "min_size",
                                                   .kind = SLABFLOW_OPTION_INTEGER,
                                                   .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_LATE,
                                                   .minimum = 0,
                                                   .help = "Objects with fewer elements than this are removed."});
  }
  schema.example = example;
  return schema;
}

Labelling::Labelling(Purpose purpose, const Request& request, Signature& signature)
    : SeamMerge(request.input(), Connectivity::of(request),
                purpose == Purpose::label ? wrapped_axes(request) : AxisFlags{}, purpose == Purpose::label),
      purpose_(purpose),
      bound_(point_of(request.input().bound, request.input().ndim)),
      min_size_(purpose == Purpose::remove_small_objects ? request.integer("min_size") : 0) {
  declare_keyed(signature);
  tiling().declare(signature);
  unstable(signature).roles[0] = SLABFLOW_DENSE;
  if (purpose != Purpose::label) {
    signature.result(SLABFLOW_BOOL);
    return;
  }
  const bool is_small = element_count(request.input().bound, request.input().ndim) <= highest<int32_t>;
  signature.result(is_small ? SLABFLOW_INT32 : SLABFLOW_INT64, "labels");
  signature.result(SLABFLOW_INT64, "count");
}

Index Labelling::workspace_bytes(const Index* /*shape*/, bool on_gpu) const {
  return on_gpu ? 0 : TileComponents::workspace_bytes(connectivity(), tiling().edges());
}

void Labelling::finish(const Outcome& outcome) const {
  if (purpose_ == Purpose::label) *outcome.result<Index>(1) = outcome->state[0];
}

void Labelling::run_cpu(const Call& call) const {
  TileComponents components(connectivity(), tiling().edges(), call->workspace);
  tiling().tiles_of(call.input()).for_each([&](const Point& tile) {
    components.find(tiling().part_of(call.input(), tile), purpose_ == Purpose::fill_holes);
    weigh(tile, components);
    if (RowEmitter* emitter = emitter_of(call)) return emit_tile(tile, components, *emitter);
    read_values(tile, components, *reader_of(call));
    const Block output = tiling().part_of(call.output(), tile);
    if (output.dtype == SLABFLOW_INT32) return paint<int32_t>(output, components);
    if (output.dtype == SLABFLOW_INT64) return paint<int64_t>(output, components);
    for (Index& weight : components.values())
      weight = (purpose_ == Purpose::remove_small_objects ? weight >= min_size_ : weight == 0) ? 1 : 0;
    paint<uint8_t>(output, components);
  });
}

void Labelling::weigh(const Point& tile, TileComponents& components) const {
  if (purpose_ == Purpose::label) return;
  const std::span<Index> weights = components.values();
  if (purpose_ == Purpose::remove_small_objects) {
    const Index rows = element_count(tiling().extents_of(tile).data(), tiling().ndim() - 1);
    for (Index row = 0; row < rows; ++row)
      components.for_each_run(row, [&](auto run, uint32_t component) { weights[component] += run.end - run.begin; });
    return;
  }
  for (int axis = 0; axis < tiling().ndim(); ++axis) {
    for (const Index side : {-1, 1}) {
      if (!connectivity().axes[axis] || tile[axis] != (side < 0 ? 0 : tiling().counts()[axis] - 1)) continue;
      Point outwards{};
      outwards[axis] = side;
      components.for_each_run_facing(outwards, [&](const Point&, Index, uint32_t component) { ++weights[component]; });
    }
  }
}

template <class T>
void Labelling::paint(const Block& output, TileComponents& components) const {
  const std::span<const Index> values = components.values();
  const T background = purpose_ == Purpose::fill_holes ? 1 : 0;
  const Index length = output.shape[output.ndim - 1];
  // Most runs are short. A store of a fixed size for the run, and one for the gap after it, then need no branch.
  constexpr Index short_run = 8;
  Index row = 0;
  PointBox::within(output).rows().for_each([&](const Point& at) {
    T* elements = element_at<T>(output, at);
    std::fill_n(elements, length, background);
    components.for_each_run(row++, [&](TileComponents::Run run, uint32_t component) {
      const auto value = static_cast<T>(values[component]);
      if (run.end - run.begin > short_run || run.end + short_run > length)
        return std::fill(elements + run.begin, elements + run.end, value);
      std::fill_n(elements + run.begin, short_run, value);
      std::fill_n(elements + run.end, short_run, background);
    });
  });
}

}  // namespace slabflow
