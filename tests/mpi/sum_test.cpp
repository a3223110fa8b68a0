// Exact sums, and the other reductions over whole arrays.
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

using testing::HasSubstr;

using Sums = BackendTest;
SLABFLOW_ON_BOTH_BACKENDS(Sums);

constexpr const char* dot = "{op: dot, input: [a, b]}";
constexpr const char* sum = "{op: sum, input: a}";
constexpr double inf = HUGE_VAL;
constexpr double nan = NAN;

TEST_P(Sums, DotOfZeroToSevenWithItselfIs140InEveryType) {
  for (const DType dtype : std::span(all_dtypes).subspan(1)) {
    const HostArray counting = array_of_type(dtype, {8}, {0, 1, 2, 3, 4, 5, 6, 7});
    EXPECT_EQ(result({{"a", counting}, {"b", counting}}, dot),
              is_real(dtype) ? HostArray::scalar(140.0) : HostArray::scalar(int64_t{140}));
  }
}

TEST_P(Sums, DotEqualsWideIntegerArithmetic) {
  // Whole numbers of 24 and 53 bits, whose products and sums a 128-bit integer holds.
  for (const auto& [dtype, bits] : {std::pair(SLABFLOW_FLOAT32, 24), std::pair(SLABFLOW_FLOAT64, 53)}) {
    std::mt19937_64 random(bits);
    Numbers a;
    Numbers b;
    __int128_t exact = 0;
    for (int i = 0; i < 100'003; ++i) {
      const auto draw = [&, width = bits] { return static_cast<int64_t>(random()) >> (64 - width + random() % width); };
      const int64_t x = draw();
      const int64_t y = draw();
      exact += __int128_t{x} * y;
      a.push_back(std::ldexp(x, -70));
      b.push_back(std::ldexp(y, 30));
    }
    const Arrays inputs{{"a", array_of_type(dtype, {std::ssize(a)}, a)},
                        {"b", array_of_type(dtype, {std::ssize(b)}, b)}};
    EXPECT_THAT(result(inputs, dot, {1 << 20, 2}), holds({std::ldexp(static_cast<double>(exact), -40)}));
  }
}

TEST_P(Sums, Float32TermsAreExactAroundTheSpreadThatADoubleHolds) {
  // Large terms come first, so that a double would round the small ones away, and are taken back at the end.
  for (const int scale : {-149, -20, 70}) {
    for (int spread = 20; spread <= 30; ++spread) {
      constexpr double full = (1 << 24) - 1;
      Numbers terms;
      for (int i = 0; i < 20'000; ++i) terms.push_back(std::ldexp(full, scale + (i % 512 < 496 ? spread : 0)));
      for (int i = 0; i < 20'000; ++i) terms.push_back(i % 512 < 496 ? -terms[i] : 0);
      EXPECT_THAT(result({{"a", array_of_type(SLABFLOW_FLOAT32, {std::ssize(terms)}, terms)}}, sum),
                  holds({std::ldexp(full * 39 * 16, scale)}));
    }
  }
}

TEST_P(Sums, Float32ProductsAreExactAroundTheSpreadThatTwoPeelsHold) {
  // The large products cancel, and each small one has its lowest bit set.
  constexpr double full = (1 << 24) - 1;
  constexpr int count = 4096;
  for (const int scale : {-149, -20, 70}) {
    for (int spread = 50; spread <= 58; ++spread) {
      Numbers a;
      Numbers b;
      for (int i = 0; i < count; ++i) {
        const bool is_large = i % 4 < 2;
        a.push_back(std::ldexp(i % 4 == 1 ? -full : full, scale + (is_large ? spread / 2 : 0)));
        b.push_back(std::ldexp(full, scale + (is_large ? spread - spread / 2 : 0)));
      }
      const Arrays inputs{{"a", array_of_type(SLABFLOW_FLOAT32, {count}, a)},
                          {"b", array_of_type(SLABFLOW_FLOAT32, {count}, b)}};
      EXPECT_THAT(result(inputs, dot), holds({std::ldexp(full * full * count / 2, 2 * scale)})) << spread;
    }
  }
}

TEST_P(Sums, TermsOfEverySizeCancel) {
  for (const auto& [dtype, widest] :
       {std::pair(SLABFLOW_FLOAT32, 120), std::pair(SLABFLOW_FLOAT64, 1020), std::pair(SLABFLOW_FLOAT64, 50)}) {
    std::mt19937 random(widest);
    std::vector<std::array<double, 2>> pairs{{0.75, 0.5}};
    for (const double x : normal_numbers(5000, 1)) {
      const auto scaled = [&, range = widest](double number) {
        return std::ldexp(number, static_cast<int>(random() % (2 * range + 25)) - range - 25);
      };
      pairs.push_back({scaled(x), scaled(1 / (1 + x * x))});
      pairs.push_back({-pairs.back()[0], pairs.back()[1]});
    }
    std::ranges::shuffle(pairs, random);
    std::array<Numbers, 2> columns;
    for (const auto& pair : pairs) {
      columns[0].push_back(pair[0]);
      columns[1].push_back(pair[1]);
    }
    const Arrays inputs{{"a", array_of_type(dtype, {std::ssize(pairs)}, columns[0])},
                        {"b", array_of_type(dtype, {std::ssize(pairs)}, columns[1])}};
    EXPECT_THAT(result(inputs, dot), holds({0.375}));
    EXPECT_THAT(result(inputs, sum), holds({0.75}));
  }
}

TEST_P(Sums, DotRoundsOnceWhateverItsProductsAre) {
  constexpr double tiniest = 0x1p-1074;
  const std::vector<std::tuple<Numbers, Numbers, double>> cases{
      {{1e300, 1, -1e300}, {1e300, 3, 1e300}, 3},
      {{1e300, 1e300}, {1e300, 1}, inf},
      {{0x1p1023, 0x1p1023, -0x1p1023}, {1, 1, 1}, 0x1p1023},
      {{tiniest, tiniest, tiniest, tiniest}, {0.25, 0.25, 0.25, 0.25}, tiniest},
      {{tiniest}, {0.5}, 0},
      {{tiniest, tiniest}, {0.5, tiniest}, tiniest},
      {{1, 0x1p-53}, {1, 1}, 1},
      {{1, 0x1p-53, 1e-300}, {1, 1, 1e-300}, 1 + 0x1p-52},
      {{1 + 0x1p-52, 0x1p-53}, {-1, -1}, -1 - 0x1p-51},
      {{1 + 0x1p-30, -1}, {1 - 0x1p-30, 1}, -0x1p-60},
      {{1, nan}, {1, 1}, nan},
      {{inf, 1e300}, {-2, 1e300}, -inf},
      {{inf, inf}, {1, -1}, nan},
      {{inf, 1}, {0, 1}, nan},
      {{}, {}, 0}};
  for (const auto& [a, b, expected] : cases)
    EXPECT_THAT(result({{"a", array(a)}, {"b", array(b)}}, dot), holds({expected})) << testing::PrintToString(a);
}

TEST_P(Sums, SubnormalTermsAddUp) {
  EXPECT_THAT(result({{"a", array<double>({0x1p-1074, 0x3p-1074, 0x1.8p-1023, 1, -1})}}, sum),
              holds({0x1.8p-1023 + 0x4p-1074}));
  EXPECT_THAT(result({{"a", array<float>({0x3p-149F, 0x4p-149F})}}, "{op: norm, input: a}"), holds({0x5p-149}));
}

TEST_P(Sums, IntegersAreExactOrAnError) {
  constexpr int64_t most = highest<int64_t>;
  EXPECT_EQ(result({{"a", array<int64_t>({most, most, -most, -1})}}, sum), HostArray::scalar(most - 1));
  EXPECT_EQ(result({{"a", array<int64_t>({-most, -1})}}, sum), HostArray::scalar(lowest<int64_t>));
  EXPECT_EQ(result({{"a", array<uint64_t>({highest<uint64_t>, highest<uint64_t>, 7})},
                    {"b", array<int64_t>({most, -most, 6})}},
                   dot),
            HostArray::scalar(int64_t{42}));
  EXPECT_THAT(result({{"a", array<int64_t>({most, 1 - most})}, {"b", array<float>({0.5, 0.5})}}, dot), holds({0.5}));
  EXPECT_THAT(failure({{"a", array<int64_t>({most, 1})}}, sum), HasSubstr("does not fit int64"));
  EXPECT_THAT(failure({{"a", array<int64_t>({2, 2}, {most, 1, 1, 1})}}, "{op: sum, input: a, axes: [0]}"),
              HasSubstr("does not fit int64"));
}

TEST_P(Sums, IdleRanksAddNothing) {
  const Arrays results = run({{"a", array<double>({-3, -1, -2})}}, "top: max(a)\nbottom: min(a)\nmiddle: mean(a)");
  EXPECT_THAT(results.at("top"), holds({-1}));
  EXPECT_THAT(results.at("bottom"), holds({-3}));
  EXPECT_THAT(results.at("middle"), holds({-2}));
}

TEST_P(Sums, StatisticsNeitherCancelNorOverflow) {
  EXPECT_THAT(result({{"a", array<double>({1e9, 1e9 + 1, 1e9 + 2})}}, "var(a)"), holds({2.0 / 3}));
  EXPECT_THAT(result({{"a", array<double>({0x1p1023, 0x1p1023})}}, "mean(a)"), holds({0x1p1023}));
  EXPECT_THAT(result({{"a", array<double>({0x1p1000, -0x1p1000})}}, "std(a)"), holds({0x1p1000}));
  const Arrays sides{{"a", array<double>({2, 2}, {0x3p700, 0x3p-700, 0x4p700, 0x4p-700})}};
  EXPECT_THAT(result(sides, "{op: norm, input: a}"), holds({0x5p700}));
  EXPECT_THAT(result(sides, "{op: norm, input: a, axes: [0]}"), holds({0x5p700, 0x5p-700}));
}

TEST_P(Sums, TheFirstOfEqualMaximaWins) {
  const Arrays results =
      run({{"a", array<float>({2, 3, 2}, {0, 0, 0, 0, 0, 9, 9, 0, 0, 0, 0, 0})}}, "top: {op: argmax, input: a}");
  EXPECT_THAT(results.at("top.index"), holds({5}));
  EXPECT_THAT(results.at("top.position"), holds({0, 2, 1}));
}

TEST_P(Sums, OtsuSplitsTwoClusters) {
  // Bins are 1 wide. Every cut in the gap is as good, and the first is after the bin [2, 3).
  EXPECT_THAT(result({{"a", array<float>({0, 1, 1, 2, 8, 9, 10, NAN})}}, "{op: otsu, input: a, bins: 10}"),
              holds({2.5}));
  EXPECT_THAT(result({{"a", array<float>({4, 4})}}, "{op: otsu, input: a}"), holds({4}));
}

TEST_P(Sums, ScalarResultsFeedOptions) {
  const Arrays results = run({{"a", array<int32_t>({1, 2, 3, 4, 10})}},
                             "part: {op: percentile, input: a, q: max(a) * 7.5}\n"
                             "counted: {op: histogram, input: a, bins: 3, range: [min(a), part]}");
  EXPECT_THAT(results.at("part"), holds({4}));
  EXPECT_THAT(results.at("counted.counts"), holds({1, 1, 2}));
  EXPECT_THAT(results.at("counted.edges"), holds({1, 2, 3, 4}));
}

}  // namespace
}  // namespace slabflow::test
