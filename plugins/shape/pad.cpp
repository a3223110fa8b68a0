#include <algorithm>
#include <cmath>

#include "plugins/shape/operations.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

enum class Extension { constant, reflect, mirror, nearest, wrap };

/// The widths before and after an axis.
std::array<Index, 2> widths_of(const Request& request, int axis) {
  const slabflow_value& given = *request.value("width").items[axis];
  const std::span numbers(given.numbers, given.count);
  const auto is_width = [](double number) { return number >= 0 && number <= 0x1p53 && number == std::floor(number); };
  if (given.pending != 0 || given.ndim > 1 || given.count > 2 || !std::ranges::all_of(numbers, is_width))
    throw OptionError("width",
                      "for each axis, 'width' must be a whole number of at least 0, or a pair [before, after] of "
                      "those, and cannot use the results of steps");
  return {static_cast<Index>(numbers.front()), static_cast<Index>(numbers.back())};
}

/// An axis of `length` elements that begins at `before`, extended over `total`. It stops after `most` stretches.
std::vector<Stretch> stretches_of(Extension mode, Index length, Index before, Index total, Index most) {
  std::vector<Stretch> stretches{{before, before + length, 1, -before}};
  if (mode == Extension::constant || total == length) return stretches;
  if (mode == Extension::nearest || length == 1) {
    if (before > 0) stretches.push_back({0, before, 0, 0});
    if (before + length < total) stretches.push_back({before + length, total, 0, length - 1});
    return stretches;
  }
  // The axis repeats, forwards and backwards in turn unless it wraps. A mirror does not repeat the ends.
  const Index period = mode == Extension::mirror ? length - 1 : length;
  stretches.clear();
  for (Index begin = before - round_up(before, period); begin < total && std::ssize(stretches) <= most;
       begin += period) {
    const bool backwards = mode != Extension::wrap && (begin - before) / period % 2 != 0;
    stretches.push_back({begin, begin + period, backwards ? -1 : 1, backwards ? begin + length - 1 : -begin});
  }
  return stretches;
}

/// The same for an axis whose ends have different modes: each end's stretches, up to the first element of the axis.
std::vector<Stretch> stretches_of(const std::array<Extension, 2>& modes, Index length, Index before, Index total,
                                  Index most) {
  if (modes[0] == modes[1]) return stretches_of(modes[0], length, before, total, most);
  std::vector<Stretch> stretches;
  for (Stretch stretch : stretches_of(modes[0], length, before, before + length, most)) {
    stretch.end = std::min(stretch.end, before);
    if (stretch.begin < stretch.end) stretches.push_back(stretch);
  }
  for (Stretch stretch : stretches_of(modes[1], length, 0, total - before, most))
    stretches.push_back(
        {stretch.begin + before, stretch.end + before, stretch.step, stretch.first - stretch.step * before});
  return stretches;
}

}  // namespace

Schema Pad::schema() {
  return {
      .name = "pad",
      .help =
          "Adds a border around an array. Where two constant borders meet, the value of the later axis fills the "
          "corner.",
      .result_help = "The input's type.",
      .pattern = SLABFLOW_DECLARED,
      .options =
          {{.name = "width",
            .kind = SLABFLOW_OPTION_ARRAY,
            .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
            .help = "The number of elements to add at both ends of an axis, or a pair [before, after] for that axis.",
            .neutral_text = "0"},
           {.name = "mode",
            .kind = SLABFLOW_OPTION_CHOICE,
            .flags = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_PER_END,
            .default_text = "constant",
            .choices = "constant reflect mirror nearest wrap",
            .help = "How the border is filled. The modes mean what they do for the filters."},
           {.name = "cval",
            .flags = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_PER_END | SLABFLOW_OPTION_LATE,
            .default_text = "0",
            .help = "The value of the border when mode is constant. It is converted to the input's type."}},
      .complex_use = SLABFLOW_TAKES_COMPLEX,
      .example = "{op: pad, input: volume, width: [0, 4, 4], mode: nearest}"};
}

Pad::Pad(const Request& request, Signature& signature) {
  signature.keep_units();
  const Array& input = request.input();
  Array result = input;
  std::vector<std::vector<Stretch>> by_axis;
  for (int axis = 0; axis < input.ndim; ++axis) {
    const auto [before, after] = widths_of(request, axis);
    const std::array modes{static_cast<Extension>(request.at_end("mode", axis, 0)),
                           static_cast<Extension>(request.at_end("mode", axis, 1))};
    if (std::ranges::count(modes, Extension::wrap) == 1)
      throw OptionError("mode", joined("the mode wrap must be at both ends of axis ", axis, ", or at neither"));
    const Index length = input.bound[axis];
    if (before + after > 0) require_known_length(input, axis);
    if (before + after > 0 && length == 0 && std::ranges::count(modes, Extension::constant) < 2)
      throw OptionError("mode", joined("axis ", axis, " is empty, so only the mode constant can extend it"));
    signature.sample_axis(axis, axis, 1, -static_cast<double>(before));
    result.shape[axis] += before + after;
    result.bound[axis] += before + after;
    by_axis.push_back(stretches_of(modes, length, before, result.bound[axis], most_pieces));
    if (modes[0] == Extension::constant) borders_.push_back({axis, 0, before, request.at_end("cval", axis, 0)});
    if (modes[1] == Extension::constant)
      borders_.push_back({axis, before + length, result.bound[axis], request.at_end("cval", axis, 1)});
  }
  add_grid(signature, input, by_axis);
  signature.result(result);
}

void Pad::run_cpu(const Call& call) const {
  Pieces::run_cpu(call);
  for (const Border& border : borders_) {
    const Block to = part_of(call.output(), border.axis, border.begin, border.end);
    if (to.shape[border.axis] == 0) continue;
    with_type(part_type_of(to.dtype), [&](auto zero) {
      const std::array parts{convert<decltype(zero)>(border.value), zero};
      call.upload(call->workspace, parts.data(), bytes_of(to.dtype));
    });
    Block from = to;
    from.data = call->workspace;
    std::ranges::fill(from.strides, 0);
    call.copy(from, to);
  }
}

}  // namespace slabflow
