#include "plugins/filter/derivatives.hpp"

namespace slabflow {
namespace {

template <class Real>
void laplace_rows(const Block& output, const Block& input, const std::vector<std::array<double, max_axes>>& weights) {
  for_each_row<Real, Real>(output, input, [&](Real* out, const Real* in, Index length) {
    // The smallest terms come first.
    for (Index distance = std::ssize(weights); distance > 0; --distance) {
      for (int axis = input.ndim - 1; axis >= 0; --axis) {
        const Index step = distance * input.strides[axis];
        const auto weight = static_cast<Real>(weights[distance - 1][axis]);
        if (axis == input.ndim - 1 && distance == std::ssize(weights)) {
          for (Index i = 0; i < length; ++i) out[i] = add_curvature<Real>(0, in[i - step], in[i], in[i + step], weight);
        } else {
          for (Index i = 0; i < length; ++i) out[i] = add_curvature(out[i], in[i - step], in[i], in[i + step], weight);
        }
      }
    }
  });
}

/// The same for the nearest neighbours along a few axes, with the sum in registers.
template <int Axes, class Real>
void laplace_in_registers(const Block& output, const Block& input, const std::array<double, max_axes>& weights) {
  std::array<Index, Axes> steps{};
  std::array<Real, Axes> factors{};
  std::copy_n(input.strides, Axes, steps.begin());
  std::copy_n(weights.begin(), Axes, factors.begin());
  for_each_run<Real, Real>(output, input, [&](Real* out, const Real* in, Index length) {
    with_vector_bytes([=]<Index Bytes>() {
      fill_in_whole_vectors<Bytes>(out, length, [=](Index i) {
        Real sum = 0;
#pragma GCC unroll 3
        for (int axis = Axes - 1; axis >= 0; --axis)
          sum = add_curvature(sum, in[i - steps[axis]], in[i], in[i + steps[axis]], factors[axis]);
        return sum;
      });
    });
  });
}

/// Calls use(i, slope) for each element of a row, whose position along the axis is first + i × moves.
template <class Real, class Use>
void slope_row(Slope<Real> slope, const Real* in, Index step, int32_t length, int32_t first, int32_t moves, Use use) {
  vectorized([=] {
    if (slope.weights == nullptr) {
      for (int32_t i = 0; i < length; ++i) use(i, slope.even(first + i * moves, in[i - step], in[i + step]));
    } else {
      for (int32_t i = 0; i < length; ++i) use(i, slope.uneven(first + i * moves, in[i - step], in[i], in[i + step]));
    }
  });
}

/// The same for an accuracy above 2. The stretch of central differences has a loop of its own, which is vectorized.
template <int Accuracy, int Reach, class Real, class Use>
void accurate_row(Slope<Real> slope, const Real* in, Index step, int32_t length, int32_t first, int32_t moves,
                  Use use) {
  const bool is_central = first >= slope.central[0] && first < slope.central[1];
  const int32_t begin = moves == 0 ? 0 : std::min(slope.central[0], length);
  const int32_t end = moves == 0 ? (is_central ? length : 0) : std::max(slope.central[1], begin);
  vectorized([=] {
    const auto around = [=](int32_t i) { return [=](int k) { return in[i + k * step]; }; };
    const Slope<Real> central{slope.spacing, {}, nullptr, {0, 1}};
    for (int32_t i = begin; i < end; ++i) use(i, central.template accurate<Accuracy, Reach>(0, around(i)));
    for (int32_t i = begin > 0 ? 0 : end; i < length; i = i + 1 == begin ? end : i + 1)
      use(i, slope.template accurate<Accuracy, Reach>(first + i * moves, around(i)));
  });
}

}  // namespace

void Laplace::run_cpu(const Call& call) const {
  Workspace workspace(call);
  const Block input = as_real(call.input(), reach_, input_.real_dtype, workspace);
  with_real_type(input.dtype, [&](auto zero) {
    using Real = decltype(zero);
    if (weights_.size() == 1 && input.ndim == 2)
      return laplace_in_registers<2, Real>(call.output(), input, weights_[0]);
    if (weights_.size() == 1 && input.ndim == 3)
      return laplace_in_registers<3, Real>(call.output(), input, weights_[0]);
    laplace_rows<Real>(call.output(), input, weights_);
  });
}

void Gradient::run_cpu(const Call& call) const {
  Workspace workspace(call);
  const Block& output = call.output();
  const Block input = as_real(call.input(), reach_, input_.real_dtype, workspace);
  const int last = input.ndim - 1;
  const auto length = static_cast<int32_t>(output.shape[last]);
  with_real_type(input.dtype, [&](auto zero) {
    using Real = decltype(zero);
    const auto slopes = slopes_of<Real>(output, [&](const std::vector<Real>& weights) {
      auto* place = static_cast<Real*>(workspace.take(std::ssize(weights) * Index{sizeof(Real)}));
      std::ranges::copy(weights, place);
      return place;
    });
    for_each_offset(output.shape, last, [&](const Offset& row) {
      const Real* in = static_cast<const Real*>(input.data) + offset_in(input, row);
      Real* out = static_cast<Real*>(output.data) + offset_in(output, row);
      if (magnitude_) std::fill_n(out, length, 0);
      for (const Axis& axis : axes_) {
        const auto run = [&](auto use) {
          if (accuracy_ > 2) {
            const auto row_of =
                accuracy_ == 4
                    ? (one_sided_ ? accurate_row<4, 4, Real, decltype(use)> : accurate_row<4, 2, Real, decltype(use)>)
                    : (one_sided_ ? accurate_row<6, 6, Real, decltype(use)> : accurate_row<6, 3, Real, decltype(use)>);
            return row_of(slopes.at[axis.number], in, input.strides[axis.number], length, row.at(axis.number),
                          axis.number == last ? 1 : 0, use);
          }
          slope_row(slopes.at[axis.number], in, input.strides[axis.number], length, row.at(axis.number),
                    axis.number == last ? 1 : 0, use);
        };
        if (!magnitude_) {
          run([=](int32_t i, Real slope) { out[i] = slope; });
        } else {
          run([=](int32_t i, Real slope) { out[i] = end_chain<Ending::magnitude, Real>(slope, out[i], 1); });
        }
      }
    });
  });
}

}  // namespace slabflow
