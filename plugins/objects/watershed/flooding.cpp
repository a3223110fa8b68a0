#include "plugins/objects/watershed/flooding.hpp"

#include <bit>
#include <cstring>
#include <optional>
#include <tuple>

#include "plugins/objects/tiling.hpp"
#include "plugins/objects/watershed/radix_heap.hpp"
#include "plugins/objects/watershed/rules.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

constexpr Index vector_bytes = 32;

/// Sets `least` to what the neighbours lower each element of a row to, a whole vector at a time. Says whether that
/// differs from the values.
template <bool CountsSteps, class T>
bool lower_row(T* least, const T* values, const T* ground, Index length, std::span<const Index> value_offsets,
               std::span<const Index> ground_offsets) {
  bool is_lowered = false;
  vectorized([=, &is_lowered] {
    using Lanes [[gnu::vector_size(vector_bytes)]] = T;
    const auto load = [](Lanes& lanes, const T* first) { std::memcpy(&lanes, first, sizeof(lanes)); };
    for (Index i = 0; i < length; i += vector_bytes / sizeof(T)) {
      Lanes own;
      Lanes here;
      load(own, values + i);
      load(here, ground + i);
      // Nothing lowers a level below its ground or steps below 0, nor an element outside the mask.
      const Lanes open = CountsSteps ? (own != 0) & (here != highest<T>) : own != here;
      const auto words = std::bit_cast<std::array<uint64_t, 4>>(open);
      for (size_t n = 0; (words[0] | words[1] | words[2] | words[3]) != 0 && n < value_offsets.size(); ++n) {
        Lanes their_value;
        Lanes their_ground;
        load(their_value, values + i + value_offsets[n]);
        load(their_ground, ground + i + ground_offsets[n]);
        offer_to<CountsSteps, T>(own, their_value, their_ground, here);
      }
      std::memcpy(least + i, &own, sizeof(own));
    }
    is_lowered = !std::equal(values, values + length, least);
  });
  return is_lowered;
}

/// Whether an element of a row has a way downhill, but no label yet.
template <class Label>
bool any_waits(const Label* labels, const int16_t* ways, Index length) {
  Label waiting = 0;
  vectorized([=, &waiting] {
    Label found = 0;
    for (Index i = 0; i < length; ++i) found |= static_cast<Label>((labels[i] == 0) & (ways[i] != nowhere));
    waiting = found;
  });
  return waiting != 0;
}

}  // namespace

Schema NeighbourWindow::schema_of(const char* name, const char* help) {
  return {.name = name,
          .help = help,
          .pattern = SLABFLOW_WINDOW,
          .min_inputs = 2,
          .max_inputs = 2,
          .options = Connectivity::options()};
}

NeighbourWindow::NeighbourWindow(const Request& request, Signature& signature)
    : connectivity_(Connectivity::of(request)), dtypes_{request.input(0).dtype, request.input(1).dtype} {
  for (int axis = 0; axis < connectivity_.ndim; ++axis) {
    if (connectivity_.axes[axis]) signature.reach(axis, 1, 1);
  }
  // Smaller blocks would need more rounds.
  Tiling(request.input(), connectivity_.axes).declare(signature);
}

Index NeighbourWindow::padded_bytes(const Index* shape, int input) const {
  Index bytes = bytes_of(dtypes_.at(input));
  for (int axis = 0; axis < connectivity_.ndim; ++axis) bytes *= shape[axis] + (connectivity_.axes[axis] ? 2 : 0);
  return round_up(bytes, 64);
}

Index NeighbourWindow::workspace_bytes(const Index* shape, bool on_gpu) const {
  return on_gpu ? gpu_workspace_bytes(shape) : padded_bytes(shape, 0) + padded_bytes(shape, 1);
}

Block NeighbourWindow::padded(const Call& call, int input) const {
  Block inner = call.input(input);
  Block from = inner;
  Point halo{};
  for (int axis = 0; axis < inner.ndim; ++axis) from.shape[axis] += 2 * (halo[axis] = connectivity_.axes[axis] ? 1 : 0);
  const Index bytes = bytes_of(inner.dtype);
  from.data = static_cast<char*>(from.data) - offset_of(halo, from.strides, from.ndim) * bytes;
  Block to = from;
  to.data = static_cast<char*>(call->workspace) + (input == 0 ? 0 : padded_bytes(inner.shape, 0));
  for (int axis = 0; axis < to.ndim; ++axis)
    inner.strides[axis] = to.strides[axis] = element_count(to.shape + axis + 1, to.ndim - axis - 1);
  call.copy(from, to);
  inner.data = static_cast<char*>(to.data) + offset_of(halo, to.strides, to.ndim) * bytes;
  return inner;
}

template <class T>
void NeighbourWindow::fill_halo(const Block& block, T value) const {
  const int last = block.ndim - 1;
  PointBox whole = PointBox::within(block);
  for (int axis = 0; axis <= last; ++axis) {
    if (connectivity_.axes[axis]) whole.end[axis] -= --whole.first[axis];
  }
  whole.rows().for_each([&](const Point& at) {
    T* row = element_at<T>(block, at);
    const Index length = whole.end[last] - whole.first[last];
    bool is_outside = false;
    for (int axis = 0; axis < last; ++axis) is_outside = is_outside || at[axis] < 0 || at[axis] == block.shape[axis];
    if (is_outside) std::fill_n(row, length, value);
    if (connectivity_.axes[last]) row[0] = row[length - 1] = value;
  });
}

std::vector<Index> NeighbourWindow::offsets_in(const Block& block) const {
  std::vector<Index> offsets;
  for (const Point& step : connectivity_.steps()) offsets.push_back(offset_of(step, block.strides, block.ndim));
  return offsets;
}

Schema Flood::schema() {
  Schema schema = schema_of("_flood", "Lowers the levels or the steps of a watershed.");
  schema.options.push_back({.name = "counts_steps", .kind = SLABFLOW_OPTION_FLAG, .default_text = "false"});
  return schema;
}

Flood::Flood(const Request& request, Signature& signature)
    : NeighbourWindow(request, signature), counts_steps_(request.flag("counts_steps")) {
  signature.result(request.input());
}

void Flood::run_cpu(const Call& call) const {
  if (call.input().dtype == SLABFLOW_INT32)
    return counts_steps_ ? flood<int32_t, true>(call) : flood<int32_t, false>(call);
  counts_steps_ ? flood<int64_t, true>(call) : flood<int64_t, false>(call);
}

template <class T, bool CountsSteps>
void Flood::flood(const Call& call) const {
  const Block& input = call.input();
  const Index length = input.shape[input.ndim - 1];
  const std::vector<Index> value_offsets = offsets_in(input);
  const std::vector<Index> ground_offsets = offsets_in(call.input(1));
  // The flood starts from the elements that a neighbour lowers. In later rounds, most blocks have none.
  std::optional<Block> lowered;
  RadixHeap<T> front;
  std::vector<T> offers(length + vector_bytes);
  PointBox::within(input).rows().for_each([&](const Point& at) {
    const T* values = element_at<const T>(input, at);
    if (!lower_row<CountsSteps>(offers.data(), values, element_at<const T>(call.input(1), at), length, value_offsets,
                                ground_offsets))
      return;
    if (!lowered) lowered = padded(call, 0);
    std::copy_n(offers.begin(), length, element_at<T>(*lowered, at));
    const Index start = offset_of(at, lowered->strides, input.ndim);
    for (Index i = 0; i < length; ++i) {
      if (offers[i] != values[i]) front.push({offers[i], static_cast<uint32_t>(start + i)});
    }
  });
  if (!lowered) return call.copy(input, call.output());

  const Block grounds = padded(call, 1);
  fill_halo(grounds, highest<T>);
  const std::vector<Index> offsets = offsets_in(grounds);
  while (!front.empty()) {
    const auto [value, place] = front.pop();
    T* values = static_cast<T*>(lowered->data) + place;
    const T* ground = static_cast<const T*>(grounds.data) + place;
    if (value != *values) continue;
    for (const Index offset : offsets) {
      T offer = values[offset];
      offer_to<CountsSteps, T>(offer, value, *ground, ground[offset]);
      if (offer < values[offset]) front.push({values[offset] = offer, static_cast<uint32_t>(place + offset)});
    }
  }
  call.copy(*lowered, call.output());
}

Schema Downhill::schema() { return schema_of("_downhill", "Points to the neighbour with the least level and steps."); }

Downhill::Downhill(const Request& request, Signature& signature) : NeighbourWindow(request, signature) {
  signature.result(SLABFLOW_INT16);
}

void Downhill::run_cpu(const Call& call) const {
  call.input().dtype == SLABFLOW_INT32 ? point<int32_t>(call) : point<int64_t>(call);
}

template <class T>
void Downhill::point(const Call& call) const {
  const Block& output = call.output();
  const std::vector<Index> level_offsets = offsets_in(call.input(0));
  const std::vector<Index> step_offsets = offsets_in(call.input(1));
  PointBox::within(output).rows().for_each([&, length = output.shape[output.ndim - 1]](const Point& at) {
    const T* levels = element_at<const T>(call.input(0), at);
    const T* steps = element_at<const T>(call.input(1), at);
    auto* ways = element_at<int16_t>(output, at);
    std::fill_n(ways, length, nowhere);
    for (Index i = 0; i < length; ++i) {
      if (levels[i] == highest<T>) continue;
      std::pair least(levels[i], steps[i]);
      for (size_t n = 0; n < level_offsets.size(); ++n) {
        const std::pair theirs(levels[i + level_offsets[n]], steps[i + step_offsets[n]]);
        if (theirs < least) std::tie(least, ways[i]) = std::pair(theirs, static_cast<int16_t>(n));
      }
    }
  });
}

Schema Descend::schema() { return schema_of("_descend", "Carries labels up the ways that lead down to them."); }

Descend::Descend(const Request& request, Signature& signature) : NeighbourWindow(request, signature) {
  signature.result(request.input());
}

void Descend::run_cpu(const Call& call) const {
  with_type(call.input().dtype, [&](auto zero) { descend<BitsOf<decltype(zero)>>(call); });
}

template <class Label>
void Descend::descend(const Call& call) const {
  const Block& input = call.input();
  const Index length = input.shape[input.ndim - 1];
  const bool is_done = PointBox::within(input).rows().all_of([&](const Point& at) {
    return !any_waits(element_at<const Label>(input, at), element_at<const int16_t>(call.input(1), at), length);
  });
  if (is_done) return call.copy(input, call.output());
  const Block labelled = padded(call, 0);
  const Block pointing = padded(call, 1);
  fill_halo(pointing, nowhere);
  auto* labels = static_cast<Label*>(labelled.data);
  auto* ways = static_cast<int16_t*>(pointing.data);
  const std::vector<Index> offsets = offsets_in(labelled);
  std::vector<Index> path;
  PointBox::within(labelled).rows().for_each([&](const Point& at) {
    const Index start = offset_of(at, labelled.strides, labelled.ndim);
    if (!any_waits(labels + start, ways + start, length)) return;
    for (Index first = start; first < start + length; ++first) {
      if ((ways[first] == nowhere) | (labels[first] != 0)) continue;
      // A way is forgotten once it is taken, so that one which leaves the block unlabelled is not taken again.
      Index place = first;
      for (path.clear(); labels[place] == 0 && ways[place] != nowhere;
           place += offsets[std::exchange(ways[place], nowhere)])
        path.push_back(place);
      for (const Index passed : path) labels[passed] = labels[place];
    }
  });
  call.copy(labelled, call.output());
}

}  // namespace slabflow
