#include "plugins/fourier/fft.hpp"

#include "slabflow/private/checks.hpp"
#include "slabflow/private/points.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

constexpr Index longest_axis = Index{1} << 31;

bool is_real_direction(Direction direction) {
  return direction == Direction::real_forward || direction == Direction::real_inverse;
}

/// What the axes before the last are transformed by.
Direction complex_direction(Direction direction) {
  return direction == Direction::forward || direction == Direction::real_forward ? Direction::forward
                                                                                 : Direction::inverse;
}

Index length_after(Direction direction, Index length) {
  return direction == Direction::real_forward ? length / 2 + 1 : length;
}

void check_axes(const Array& input, const std::vector<double>& axes) {
  if (axes.empty()) throw OptionError("axes", "'axes' must name at least one axis");
  for (const double number : axes) {
    const auto axis = static_cast<int>(number);
    require_known_length(input, axis);
    if (input.shape[axis] == 0 || input.shape[axis] > longest_axis)
      throw OptionError("axes", joined("axis ", axis, " must have from 1 to 2^31 elements, not ", input.shape[axis]));
  }
}

class FftSteps {
 public:
  FftSteps(const Array& input, Signature& signature) : input_(input), signature_(signature) {
    const bool is_whole = !is_real(input.dtype) && !is_complex(input.dtype);
    current_ = {is_whole ? signature.formula("a", {0}, input.real_dtype) : 0, {input.bound, input.bound + input.ndim}};
  }

  int result() const { return current_.array; }
  void make_complex() {
    current_.array = signature_.formula("a", {current_.array}, complex_type_of(input_.real_dtype));
  }

  /// Two axes share a pass if their planes are small, and many enough for all ranks.
  bool can_share(Direction direction, int outer, int inner, Index length) const {
    constexpr Index largest_plane = 1 << 21;
    constexpr Index least_planes = 64;
    const std::vector<Index>& shape = current_.shape;
    return fits(direction, length) && fits(complex_direction(direction), shape[outer]) &&
           shape[outer] * length <= largest_plane &&
           element_count(shape.data(), input_.ndim) / shape[outer] / shape[inner] >= least_planes;
  }

  void add(Direction direction, const std::vector<double>& axes, Index length) {
    const auto axis = static_cast<int>(axes.back());
    if (fits(direction, length)) {
      current_.array = signature_.step("_transform_lines", {current_.array},
                                       {Setting::list("axes", axes),
                                        {"direction", {static_cast<double>(direction)}},
                                        {"length", {static_cast<double>(length)}}});
    } else if (input_.open_axes != 0 || input_.ndim == max_axes) {
      throw OptionError("axes",
                        joined("axis ", axis, " is so long that it can be transformed only if the array has at most ",
                               max_axes - 1, " axes and a shape that is known before the run"));
    } else {
      current_.array = add_long_transform(signature_, current_, input_.real_dtype, axis, direction, length);
    }
    current_.shape[axis] = length_after(direction, length);
  }

 private:
  bool fits(Direction direction, Index length) const {
    return Transform::can_take(input_.real_dtype, sweep_for(direction, length, false), length);
  }

  const Array& input_;
  Signature& signature_;
  ShapedArray current_;
};

Lines lines_along(int axis, const Block& from, const Block& to) {
  Lines lines = lines_between(from.data, from.strides[axis], to.data, to.strides[axis]);
  for (int other = to.ndim - 1; other >= 0; --other) {
    if (other != axis)
      add_axis(lines, {static_cast<uint32_t>(to.shape[other]), from.strides[other], to.strides[other], 0});
  }
  return lines;
}

}  // namespace

Sweep sweep_for(Direction direction, Index length, bool has_real_input) {
  if (direction == Direction::real_forward) return length % 2 == 0 ? Sweep::from_pairs : Sweep::from_real;
  if (direction == Direction::real_inverse) return length % 2 == 0 ? Sweep::to_pairs : Sweep::to_real;
  if (direction == Direction::inverse) return Sweep::inverse;
  return has_real_input ? Sweep::from_real : Sweep::forward;
}

Schema fft_schema(Direction direction) {
  constexpr std::array helps{"Gives the Fourier transform, as numpy.fft.fftn does.",
                             "Gives the inverse Fourier transform, as numpy.fft.ifftn does.",
                             "Gives the Fourier transform of a real array, as numpy.fft.rfftn does.",
                             "Gives the inverse of rfft, as numpy.fft.irfftn does."};
  constexpr std::array examples{"{op: fft, input: volume, axes: [1, 2]}", "{op: ifft, input: spectrum, axes: [1, 2]}",
                                "{op: rfft, input: volume, axes: [2]}",
                                "{op: irfft, input: spectrum, axes: [2], length: 2 * width - 1}"};
  const auto number = static_cast<size_t>(direction);
  Schema schema{
      .name = transform_names.at(number),
      .help = helps.at(number),
      .result_help =
          direction == Direction::real_inverse
              ? "float32, or float64 if the input comes from complex128, float64 or integers of 32 bits or more."
              : "complex64, or complex128 if the input comes from complex128, float64 or integers of 32 bits or more.",
      .pattern = SLABFLOW_EXPANDED,
      .options = {{.name = "axes",
                   .kind = SLABFLOW_OPTION_AXIS,
                   .flags = SLABFLOW_OPTION_LIST,
                   .default_text = "all",
                   .help = is_real_direction(direction) ? "The axes to transform. Along the last of them, n real "
                                                          "values have a spectrum of n // 2 + 1 points."
                                                        : "The axes to transform."}},
      .complex_use = direction == Direction::real_forward ? SLABFLOW_REFUSES_COMPLEX : SLABFLOW_TAKES_COMPLEX};
  if (direction == Direction::real_inverse) {
    schema.options.push_back({.name = "length",
                              .kind = SLABFLOW_OPTION_INTEGER,
                              .minimum = 1,
                              .maximum = longest_axis,
                              .help = "The length of the result along the last of the axes. By default, a spectrum of "
                                      "m points gives 2 * (m - 1)."});
  }
  schema.example = examples.at(number);
  return schema;
}

void expand_fft(Direction direction, const Request& request, Signature& signature) {
  const Array& input = request.input();
  std::vector<double> axes(request.numbers("axes").begin(), request.numbers("axes").end());
  check_axes(input, axes);
  const auto length_of = [&](double axis) { return input.shape[static_cast<int>(axis)]; };
  Index length = length_of(axes.back());
  if (direction == Direction::real_inverse)
    length = request.given("length") ? request.integer("length") : 2 * (length - 1);
  if (length == 0)
    throw OptionError(
        "length",
        "the last axis to transform has one point, which would give an empty result; give the result's 'length'");

  for (const double axis : axes) signature.new_axis(static_cast<int>(axis));
  FftSteps steps(input, signature);
  if (complex_direction(direction) == Direction::inverse && !is_complex(input.dtype)) steps.make_complex();
  const bool shares = axes.size() > 1 && steps.can_share(direction, static_cast<int>(axes[axes.size() - 2]),
                                                         static_cast<int>(axes.back()), length);
  const std::vector last(axes.end() - (shares ? 2 : 1), axes.end());
  axes.resize(axes.size() - last.size());
  if (direction == Direction::real_inverse) {
    for (const double axis : axes) steps.add(Direction::inverse, {axis}, length_of(axis));
    axes.clear();
  }
  steps.add(direction, last, length);
  for (; !axes.empty(); axes.pop_back()) steps.add(complex_direction(direction), {axes.back()}, length_of(axes.back()));
  signature.give(steps.result());
}

Schema LineTransforms::schema() {
  return {.name = "_transform_lines",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "axes", .kind = SLABFLOW_OPTION_AXIS, .flags = SLABFLOW_OPTION_LIST},
                      {.name = "direction", .kind = SLABFLOW_OPTION_CHOICE, .choices = "fft ifft rfft irfft"},
                      {.name = "length", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 1}},
          .complex_use = SLABFLOW_TAKES_COMPLEX};
}

LineTransforms::LineTransforms(const Request& request, Signature& signature)
    : direction_(static_cast<Direction>(request.integer("direction"))), input_(request.input()) {
  const DType real = part_type_of(input_.dtype);
  const auto last = static_cast<int>(request.numbers("axes").back());
  const Index length = request.integer("length");
  passes_.push_back({last, length, {real, sweep_for(direction_, length, is_real(input_.dtype)), length}});
  if (const auto first = static_cast<int>(request.integer("axes")); first != last) {
    const Index count = input_.shape[first];
    passes_.insert(direction_ == Direction::real_inverse ? passes_.begin() : passes_.end(),
                   {first, count, {real, sweep_for(complex_direction(direction_), count, false), count}});
  }
  Array result = input_;
  result.dtype = direction_ == Direction::real_inverse ? real : complex_type_of(real);
  result.shape[last] = result.bound[last] = length_after(direction_, length);
  InputAccess access(0, input_);
  for (int axis = 0; axis < input_.ndim; ++axis) {
    if (result.shape[axis] == input_.shape[axis]) access.follow(axis, axis);
  }
  for (const Pass& pass : passes_) signature.granule(pass.axis, result.shape[pass.axis]);
  if (passes_.size() == 1) keep_lines_together(signature, result, [&](int axis) { return axis != last; });
  signature.access(access);
  signature.result(result);
}

Index LineTransforms::elements_between(const Index* shape) const {
  if (direction_ != Direction::real_inverse || passes_.size() == 1) return 0;
  const int axis = passes_.back().axis;
  return element_count(shape, input_.ndim) / std::max<Index>(shape[axis], 1) * input_.shape[axis];
}

Index LineTransforms::workspace_bytes(const Index* shape, bool on_gpu) const {
  Index bytes = elements_between(shape) * bytes_of(input_.dtype);
  for (const Pass& pass : passes_) bytes += pass.transform.workspace_bytes(on_gpu);
  return bytes;
}

void LineTransforms::run(const Call& call, bool on_gpu) const {
  Block between = call.output();
  if (elements_between(between.shape) > 0) {
    between = call.input();
    between.data = static_cast<std::byte*>(call->workspace) + passes_[0].transform.workspace_bytes(on_gpu) +
                   passes_[1].transform.workspace_bytes(on_gpu);
    set_dense_strides(between.strides, between.shape, between.ndim);
  }
  auto* workspace = static_cast<std::byte*>(call->workspace);
  for (const Pass& pass : passes_) {
    const Block& from = &pass == &passes_.front() ? call.input() : between;
    const Block& to = &pass == &passes_.back() ? call.output() : between;
    Lines lines = lines_along(pass.axis, from, to);
    if (complex_direction(direction_) == Direction::inverse) lines.scale = 1 / static_cast<double>(pass.length);
    if (!is_complex(to.dtype) && from.shape[pass.axis] <= pass.length / 2)
      lines.from_count = static_cast<int32_t>(from.shape[pass.axis]);
    if (!is_complex(from.dtype) && pass.length % 2 != 0) lines.to_count = static_cast<int32_t>(to.shape[pass.axis]);
    pass.transform.run(call, on_gpu, lines, workspace);
    workspace += pass.transform.workspace_bytes(on_gpu);
  }
}

}  // namespace slabflow
