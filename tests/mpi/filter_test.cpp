// Windows across the edges of ranks and of the array.
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

using Filters = BackendTest;
SLABFLOW_ON_BOTH_BACKENDS(Filters);

/// Folds an index back into an axis, one bounce at a time. -1 stands for the constant.
Index folded(Index index, Index length, const std::string& mode) {
  while (index < 0 || index >= length) {
    if (mode == "constant") return -1;
    if (mode == "nearest" || length == 1) return index < 0 ? 0 : length - 1;
    if (mode == "wrap") {
      index += index < 0 ? length : -length;
    } else {
      const Index overlap = mode == "reflect" ? 1 : 0;
      index = index < 0 ? -index - overlap : 2 * (length - 1) - index + overlap;
    }
  }
  return index;
}

double window_mean(const Numbers& image, const Coords& shape, const Coords& at, const Coords& size,
                   const std::string& mode) {
  constexpr double cval = 3;
  double total = 0;
  for (Index y = at[0] - size[0] / 2; y < at[0] - size[0] / 2 + size[0]; ++y) {
    for (Index x = at[1] - size[1] / 2; x < at[1] - size[1] / 2 + size[1]; ++x) {
      if (mode == "keep" && (y < 0 || x < 0 || y >= shape[0] || x >= shape[1])) return image[at[0] * shape[1] + at[1]];
      const Index row = folded(y, shape[0], mode);
      const Index column = folded(x, shape[1], mode);
      total += row < 0 || column < 0 ? cval : image[row * shape[1] + column];
    }
  }
  return total / static_cast<double>(size.product());
}

TEST_P(Filters, MeansInEveryModeEqualPlainLoops) {
  for (const Coords& shape : {Coords{23, 70}, Coords{2, 5}}) {
    Numbers image = normal_numbers(shape.product(), 7);
    for (double& x : image) x = std::round(1000 * x);
    for (const std::string mode : {"reflect", "mirror", "nearest", "wrap", "constant", "keep"}) {
      for (const Coords& size : {Coords{3, 3}, Coords{12, 4}}) {
        Numbers expected;
        for (Index i = 0; i < shape.product(); ++i)
          expected.push_back(static_cast<float>(window_mean(image, shape, {i / shape[1], i % shape[1]}, size, mode)));
        // The second filter reads a kept array, whose halos come from other ranks.
        const Arrays results =
            run({{"a", array_of_type(SLABFLOW_INT16, shape, image)}},
                fmt::format("read: {{op: mean_filter, input: a, {0}}}\n"
                            "later: {{op: mean_filter, input: a, {0} + 0 * max(a)}}",
                            fmt::format("size: [{}, {}], mode: {}, cval: 3", size[0], size[1], mode)));
        EXPECT_THAT(results.at("read"), holds(expected))
            << mode << " " << describe(size) << " over " << describe(shape);
        EXPECT_THAT(results.at("later"), holds(expected))
            << mode << " " << describe(size) << " over " << describe(shape);
      }
    }
  }
}

TEST_P(Filters, AWideWindowAndANarrowOneShareAnInputWithShortAxes) {
  const Arrays inputs{{"a", array({3, 10, 7, 7}, normal_numbers(1470, 1))},
                      {"b", array({3, 10, 7, 7}, normal_numbers(1470, 2))}};
  const std::string steps =
      "c: a + b\n"
      "wide: {op: gaussian_filter, input: c, sigma: [1, 0, 1, 1]}\n"
      "narrow: {op: maximum_filter, input: b, mode: wrap, size: 3}";
  EXPECT_EQ(run(inputs, steps), run(inputs, steps, {.alone = true}));
}

TEST_P(Filters, AHaloMayBeDeeperThanANeighboursPart) {
  EXPECT_THAT(result({{"a", array<float>({5, 1, 9, 3, 7, 2})}}, "{op: median_filter, input: a, size: 5}"),
              holds({5, 5, 5, 3, 3, 3}));
}

TEST_P(Filters, AWindowMayBeLongerThanItsAxis) {
  const std::map<std::string, Numbers> answers{{"reflect", {24, 21, 18}},
                                               {"mirror", {19, 20, 22}},
                                               {"wrap", {21, 21, 21}},
                                               {"nearest", {19, 22, 25}},
                                               {"constant", {7, 7, 7}}};
  for (const auto& [mode, expected] : answers) {
    EXPECT_THAT(result({{"a", array<float>({1, 2, 4})}},
                       "{op: correlate, input: a, weights: [1, 1, 1, 1, 1, 1, 1, 1, 1], mode: " + mode + "}"),
                holds(expected));
  }
}

TEST_P(Filters, TheWholeArrayWrapsAndNotEachPart) {
  EXPECT_THAT(result({{"a", array<float>({1, 2, 3, 4, 5, 6, 7, 8, 9})}},
                     "{op: convolve, input: a, weights: [1, -1, 0, 1, -1], mode: wrap}"),
              holds({2, -7, 2, 2, 2, 2, 2, -7, 2}));
}

TEST_P(Filters, EvenWeightsAreFlippedAndCentredAsInSciPy) {
  const Arrays inputs{{"a", array<float>({0, 0, 1, 0, 0, 0})}, {"w", array<int8_t>({1, 2, 3, 4})}};
  EXPECT_THAT(result(inputs, "{op: convolve, input: a, weights: w, mode: constant}"), holds({1, 2, 3, 4, 0, 0}));
  EXPECT_THAT(result(inputs, "{op: correlate, input: a, weights: w, mode: constant}"), holds({0, 4, 3, 2, 1, 0}));
}

TEST_P(Filters, ANanStaysWithinItsWindowAndUnderWeightsThatCount) {
  const Arrays inputs{{"a", array<float>({1, 1, NAN, 1, 1, 1, 1, 1})}};
  for (const std::string op : {"mean", "median", "minimum", "maximum"}) {
    EXPECT_THAT(result(inputs, "{op: " + op + "_filter, input: a, size: 3}"), holds({1, NAN, NAN, NAN, 1, 1, 1, 1}))
        << op;
  }
  EXPECT_THAT(result(inputs, "{op: correlate, input: a, weights: [1, 0, 1]}"), holds({2, NAN, 2, NAN, 2, 2, 2, 2}));
}

TEST_P(Filters, MinusZeroSortsBeforePlusZero) {
  const Arrays inputs{{"a", array<float>({0.0F, -0.0F, 0.0F, -0.0F, -0.0F})}};
  EXPECT_EQ(result(inputs, "{op: median_filter, input: a, size: 3}"), array<float>({0.0F, 0.0F, -0.0F, -0.0F, -0.0F}));
  EXPECT_EQ(result(inputs, "{op: maximum_filter, input: a, size: 3}"), array<float>({0.0F, 0.0F, 0.0F, 0.0F, -0.0F}));
}

TEST_P(Filters, AnIntegerMeanOfOnesIsOne) {
  std::vector<uint8_t> steps(27);
  std::fill_n(steps.begin() + 9, 9, 1);
  Numbers expected(27);
  std::fill_n(expected.begin() + 12, 4, 1);
  EXPECT_THAT(run({{"a", array(steps)}}, "m: {op: mean_filter, input: a, size: 6}\nwhole: floor(m)").at("whole"),
              holds(expected));
}

TEST_P(Filters, UnsignedDerivativesDoNotWrap) {
  EXPECT_THAT(result({{"a", array<uint8_t>({200, 200, 0, 0})}}, "{op: sobel, input: a}"), holds({0, -200, -200, 0}));
}

TEST_P(Filters, MagnitudesOutliveTheirSquares) {
  const Arrays inputs{{"a", array<float>({0, 0x1p70, 0, 0, 0x1p-100, 0})}};
  EXPECT_THAT(result(inputs, "{op: gradient, input: a, axis: all}"), holds({0x1p70, 0, 0x1p69, 0x1p-101, 0, 0x1p-100}));
  EXPECT_THAT(result(inputs, "{op: sobel, input: a, axis: all}"), holds({0x1p70, 0, 0x1p70, 0x1p-100, 0, 0x1p-100}));
}

TEST_P(Filters, AnIntegerArrayMayMeetAConstantThatItsTypeCannotHold) {
  EXPECT_THAT(
      result({{"a", array<uint8_t>({1, 2})}}, "{op: mean_filter, input: a, size: 2, mode: constant, cval: -0.5}"),
      holds({0.25, 1.5}));
}

}  // namespace
}  // namespace slabflow::test
