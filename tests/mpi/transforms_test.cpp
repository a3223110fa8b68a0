// The kernels for transforms, resampling and tomography on a GPU agree with those on the CPU, which tests/e2e compares
// with NumPy and SciPy.
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

class Transforms : public BackendTest {
 protected:
  /// The steps read `a`. Their results are real, and may differ by this share of the largest.
  static void expect_near_cpu(DType dtype, const Coords& shape, const std::string& steps, bool has_gap = false) {
    Numbers elements = normal_numbers(shape.product(), 1);
    if (has_gap) elements[elements.size() / 3] = quiet_nan<double>();
    const Arrays inputs{{"a", array_of_type(dtype, shape, elements)}};
    const Arrays got = run(inputs, steps);
    for (const auto& [name, array] : run(inputs, steps, {.on_cpu = true})) {
      const Numbers expected = numbers(array);
      double largest = 0;
      for (const double x : expected) largest = std::fmax(largest, std::abs(x));
      const double tolerance = largest * (dtype == SLABFLOW_FLOAT32 ? 2e-5 : 1e-13);
      EXPECT_THAT(numbers(got.at(name)), testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), expected))
          << name;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Transforms, testing::Values("cuda", "emulated"),
                         [](const auto& each) { return each.param; });

TEST_P(Transforms, Lines) {
  const std::string steps =
      "_half: {{op: rfft, input: a}}\nback: {{op: irfft, input: '_half * complex(1, 2)', length: {}}}";
  expect_near_cpu(SLABFLOW_FLOAT32, {34, 600}, fmt::format(fmt::runtime(steps), 600));
  expect_near_cpu(SLABFLOW_FLOAT64, {20, 7}, fmt::format(fmt::runtime(steps), 9));
}

TEST_P(Transforms, Correlation) {
  expect_near_cpu(
      SLABFLOW_FLOAT32, {9, 70, 90},
      "s: {op: correlate, input: a, method: fft, weights: [[1, 2, 0], [0, 4, 5]], mode: [wrap, wrap, constant]}", true);
}

TEST_P(Transforms, Resampling) {
  expect_near_cpu(SLABFLOW_FLOAT32, {37, 12, 40},
                  "moved: {op: shift, input: a, shift: [1.3, 0, -2.5], cval: 2}\n"
                  "zoomed: {op: zoom, input: a, zoom: [1.4, 0.6, 2]}\n"
                  "turned: {op: rotate, input: a, angle: 25, axes: [1, 2], order: 0}\n"
                  "tilted: {op: rotate, input: a, angle: 25}",
                  true);
}

TEST_P(Transforms, Tomography) {
  expect_near_cpu(SLABFLOW_FLOAT32, {21, 9, 45},
                  "even: {op: tomo.remove_stripes, input: a, size: 3}\n"
                  "slices: {op: tomo.fbp, input: a, center: 20.3}");
}

TEST_P(Transforms, PositionsInLongLines) {
  const Arrays inputs{{"a", array_of_type(SLABFLOW_INT64, {2500, 2}, normal_numbers(5000, 2))}};
  expect_plain_bits(inputs, "order: {op: argsort, input: a, axis: 0}");
}

}  // namespace
}  // namespace slabflow::test
