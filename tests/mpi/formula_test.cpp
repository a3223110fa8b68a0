// Formulas, add, select and take.
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

using Formulas = BackendTest;
SLABFLOW_ON_BOTH_BACKENDS(Formulas);

TEST_P(Formulas, AddGivesWhatTheFormulaDoesForEveryType) {
  for (const DType dtype : all_dtypes) {
    const Arrays inputs{{"a", array_of_type(dtype, {2, 3}, {1, 0, 1, 1, 1, 0})},
                        {"b", array<uint8_t>({255, 2, 3})},
                        {"c", array<int16_t>({2, 1}, {-10, 20})}};
    const Arrays results = run(inputs, "op: {op: add, input: [a, b, c]}\nformula: a + b + c");
    EXPECT_THAT(results.at("op"), holds({246, -8, -6, 276, 23, 23})) << name_of(dtype);
    EXPECT_EQ(results.at("op"), results.at("formula"));
  }
}

TEST_P(Formulas, AddRoundsAsTheProcessorDoes) {
  const Coords shape{3, 2, 5, 1, 7, 37};
  const HostArray a = array_of_type(SLABFLOW_FLOAT32, shape, normal_numbers(shape.product(), 1));
  const HostArray b = array_of_type(SLABFLOW_FLOAT32, shape, normal_numbers(shape.product(), 2));
  Numbers sums;
  Numbers roots;
  for (Index i = 0; i < shape.product(); ++i) {
    sums.push_back(a.get<float>(i) + b.get<float>(i));
    roots.push_back(std::sqrt(a.get<float>(i) * b.get<float>(i) + 2) / b.get<float>(i));
  }
  const Arrays results =
      run({{"a", a}, {"b", b}}, "sums: {op: add, input: [a, b]}\nroots: sqrt(a * b + 2) / b", {256 << 10, 2});
  EXPECT_THAT(results.at("sums"), holds(sums));
  EXPECT_THAT(results.at("roots"), holds(roots));
}

TEST_P(Formulas, TypesFollowTheContract) {
  const Arrays inputs{{"u", array<uint16_t>({1, 65535})},
                      {"i", array<int32_t>({-7, 7})},
                      {"f", array<float>({0.5, NAN})},
                      {"big", array<uint64_t>({highest<uint64_t>, 3})}};
  const std::vector<std::pair<std::string, HostArray>> cases{
      {"u - 2", array<int32_t>({-1, 65533})},
      {"u * u", array<int64_t>({1, 4294836225})},
      {"(u - u + 1) / 4", array<float>({0.25, 0.25})},
      {"i / 2", array<double>({-3.5, 3.5})},
      {"i // 2", array<int32_t>({-4, 3})},
      {"i % (i - i)", array<int64_t>({0, 0})},
      {"clip(u, 2, 9)", array<uint16_t>({2, 9})},
      {"where(isnan(f), 2, f)", array<float>({0.5, 2})},
      {"-1 < big < 1.8446744073709552e19", array<bool>({true, true})},
      {"not (i > 0 or f > 1)", array<bool>({true, false})},
      {"{formula: f * 5, dtype: uint8}", array<uint8_t>({2, 0})},
      {"{formula: i * 100, dtype: int8}", array<int8_t>({-128, 127})},
      {"u ** 0", array<int8_t>({1, 1})},
      {"{formula: big * 2, dtype: float64}", array<double>({0x1p65, 6})},
      {"{op: sum, input: big, dtype: float64}", HostArray::scalar(0x1p64)},
      {"-2 ** 2 + 010", HostArray::scalar(int64_t{6})}};
  for (const auto& [formula, expected] : cases) {
    EXPECT_EQ(result(inputs, formula), expected) << formula;
  }
}

TEST_P(Formulas, FunctionsAreWithinAFewUlpOfTheCLibrary) {
  using Function = double (*)(double);
  const std::map<std::string, Function> functions{{"exp", std::exp},     {"log", std::log},   {"log2", std::log2},
                                                  {"log10", std::log10}, {"sin", std::sin},   {"cos", std::cos},
                                                  {"tan", std::tan},     {"asin", std::asin}, {"acos", std::acos},
                                                  {"atan", std::atan},   {"tanh", std::tanh}};
  Numbers fractions = normal_numbers(101, 3);
  for (double& x : fractions) x = static_cast<float>(1 / (1 + x * x));
  for (const DType dtype : {SLABFLOW_FLOAT32, SLABFLOW_FLOAT64}) {
    for (const auto& [name, function] : functions) {
      const Numbers got = numbers(result({{"a", array_of_type(dtype, {101}, fractions)}}, name + "(a)"));
      for (size_t i = 0; i < got.size(); ++i) {
        const double expected = function(fractions[i]);
        EXPECT_NEAR(got[i], expected, std::ldexp(std::abs(expected), 3 - digits_of(dtype))) << name;
      }
    }
  }
}

TEST_P(Formulas, IndicesAreGlobal) {
  const Arrays inputs{{"a", HostArray(SLABFLOW_UINT8, {4, 2})}};
  EXPECT_THAT(result(inputs, "a + index()"), holds({0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_THAT(result(inputs, "a + 10 * index(0) + index(-1) + size(a, 0)"), holds({4, 5, 14, 15, 24, 25, 34, 35}));
}

TEST_P(Formulas, SelectAndTakeMoveElementsBetweenRanks) {
  const Arrays results =
      run({{"a", array<int32_t>({5, 2}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9})}, {"key", array<uint8_t>({1, 0, 0, 1, 1})}},
          "b: a + max(a)\n"
          "odd: {op: select, input: b, select: '1::2, -1'}\n"
          "keyed: {op: take, input: b, axis: 0, where: key == 1}\n"
          "rows: size(keyed, 0)\n"
          "none: {op: take, input: b, axis: 0, where: key == 2}");
  EXPECT_THAT(results.at("odd"), holds({12, 16}));
  EXPECT_THAT(results.at("keyed"), holds({9, 10, 15, 16, 17, 18}));
  EXPECT_THAT(results.at("rows"), holds({3}));
  EXPECT_EQ(results.at("none").shape(), Coords({0, 2}));
}

}  // namespace
}  // namespace slabflow::test
