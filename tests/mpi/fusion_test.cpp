// Fused kernels, deep sweeps and replayed rounds give the bits of plain passes on the CPU. SLABFLOW_SEEDS asks for more
// random jobs, and SLABFLOW_FIRST_SEED for others.
#include "core/base/text.hpp"
#include "tests/support/emulated_gpu.hpp"
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

class Fusion : public BackendTest {
 protected:
  static HostArray noise(DType dtype, const Coords& shape, unsigned seed) {
    Numbers elements = normal_numbers(shape.product(), seed);
    for (double& x : elements) x = 30 + 9 * x;
    return array_of_type(dtype, shape, elements);
  }
};
SLABFLOW_ALSO_EMULATED(Fusion);

/// Chains of small windows and formulas, once or in a loop. They use only functions that all back ends round alike.
class RandomChain {
 public:
  explicit RandomChain(unsigned seed) : random_(seed) {
    const Index axes = one_of<Index>({2, 2, 2, 3, 3, 4});
    for (int axis = 0; axis + 1 < axes; ++axis)
      shape.push_back(axes == 2 ? 5 + below(45) : 3 + below(axes == 3 ? 14 : 3));
    shape.push_back(96 + below(axes == 2 ? 170 : 40));
    dtype = one_of({SLABFLOW_FLOAT32, SLABFLOW_FLOAT32, SLABFLOW_FLOAT64, SLABFLOW_UINT8, SLABFLOW_INT16,
                    SLABFLOW_UINT32, SLABFLOW_INT64});
    if (below(3) == 0) usual_mode_ = "wrap";
    below(2) == 0 ? write_loop() : write_chain();
    limits = {one_of<Index>({1 << 30, 1 << 30, 2 << 20}), 1 + static_cast<int>(below(2)), false,
              below(3) == 0 ? seed : 0};
  }

  Coords shape;
  DType dtype;
  std::string steps;
  Limits limits;

 private:
  Index below(Index limit) { return static_cast<Index>(random_() % limit); }
  template <class T = std::string>
  T one_of(std::initializer_list<std::type_identity_t<T>> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  DType one_of(std::initializer_list<DType> choices) { return one_of<DType>(choices); }
  std::string any_array() { return arrays_[below(3) == 0 ? below(std::ssize(arrays_)) : arrays_.size() - 1]; }

  std::string per_axis(const std::function<std::string()>& choose) const {
    std::vector<std::string> values;
    std::generate_n(std::back_inserter(values), shape.size(), choose);
    return fmt::format("[{}]", fmt::join(values, ", "));
  }

  std::string modes(bool may_keep) {
    const auto plain = [&] { return one_of({"reflect", "mirror", "nearest", "constant"}); };
    const std::string chosen = per_axis([&] {
      if (!usual_mode_.empty() && below(12) > 0) return usual_mode_;
      const std::string start = plain();
      return one_of({start, start, fmt::format("[{}, {}]", start, plain()), may_keep ? "keep" : start});
    });
    return fmt::format("mode: {}, cval: {}", chosen, below(3) * 7);
  }

  std::string window() {
    const Index axis = below(shape.size());
    const std::string sizes = per_axis([&] { return one_of({"1", "1", "2", "3", "3", "5"}); });
    const std::string threes = per_axis([&] { return one_of({"1", "3"}); });
    std::string weights = "[[0.5, 0, -1], [0.25, 2, 0.1]]";
    for (int i = 2; i < shape.size(); ++i) weights = fmt::format("[{}]", weights);
    switch (below(11)) {
      case 0: return "mean_filter, size: " + sizes + ", " + modes(true);
      case 1: return one_of({"minimum", "maximum"}) + "_filter, size: " + sizes + ", " + modes(true);
      case 2: return "median_filter, size: " + threes + ", " + modes(true);
      case 3:
        return "gaussian_filter, sigma: " + per_axis([&] { return one_of({"0", "0.3", "0.6"}); }) + ", " + modes(true);
      case 4: return "correlate, weights: " + weights + ", " + modes(true);
      case 5: return fmt::format("sobel, axis: {}, {}", axis, modes(false));
      case 6:
        return fmt::format("gradient, axis: {}, spacing: {}", one_of({"all", std::to_string(axis)}),
                           one_of({"1", "0.3"}));
      case 7: return fmt::format("gradient, axis: {}, {}", axis, modes(false));
      case 8: return "laplace, accuracy: 4, " + modes(false);
      default: return "laplace, spacing: 1.7, " + modes(false);
    }
  }

  void add_steps(Index count, const std::string& scalar) {
    for (Index i = 0; i < count; ++i) {
      const std::string first = any_array();
      const std::string second = any_array();
      const std::string formula =
          one_of({"{0} * 0.25 + {1}", "{0} - {2} * {1}", "where({0} > {1}, {1}, {0} + 1)", "sqrt(abs({0})) - {1}",
                  "{0} + index(0) - index(-1) * 0.5", "{0} + index() % 5", "{0} * 0.5 + profile", "{0} / 3 + b"});
      const std::string step = (i + below(4) / 3) % 2 == 0
                                   ? fmt::format("{{op: {}, input: {}}}", window(), first)
                                   : "'" + fmt::format(fmt::runtime(formula), first, second, scalar) + "'";
      lines_.push_back(fmt::format("{}: {}", arrays_.emplace_back(fmt::format("s{}", i)), step));
    }
  }

  /// Adds it as the step `total`.
  std::string reduction() {
    const std::string first = any_array();
    const std::string op = one_of({"sum", "max", "min", "dot", "std", "mean"});
    const std::string inputs =
        op == "dot" ? fmt::format("[{} * 1.0, {}]", first, any_array()) : first + (op == "sum" ? " * 1.0" : "");
    lines_.push_back(fmt::format("total: {{op: {}, input: {}}}", op, inputs));
    return "total";
  }

  /// Only the results of a loop are saved, so one round keeps the steps from being outputs.
  void write_chain() {
    arrays_ = {"b", "u"};
    add_steps(2 + below(4), "level");
    const std::string total = reduction();
    steps = fmt::format(
        "level: mean(b) / 64\nloop: {{op: iterate, state: {{u: a, v: b, w: b, r: 0.0}}, times: 1,\n  steps: {{{}}},\n  "
        "next: {{u: u, v: {}, w: {}, r: '{}'}}}}",
        fmt::join(lines_, ",\n    "), arrays_.back(), any_array(), total);
  }

  void write_loop() {
    arrays_ = {"v", "u"};
    const bool has_clock = below(2) == 0;
    add_steps(1 + below(2), has_clock ? "t" : "0.125");
    const std::string total = reduction();
    const std::string clock = one_of({"t + 0.125", "t + 0.125", "1 / (2 + abs(" + total + "))"});
    const std::string every = one_of({"1", "3", "11"});
    const std::string more =
        one_of({"", "", "", fmt::format(", until: '{} == 0.123', every: {}", total, every),
                fmt::format(", record: {{frames: {{value: {}, every: 7}}, totals: {{value: '{}', every: {}}}}}",
                            arrays_.back(), total, every)});
    const std::string other = one_of({"u", "v", "v * 0.5 + u * 0.5"});
    steps = fmt::format(
        "loop: {{op: iterate, state: {{u: a * 1.0, v: a * 0.5{}}}, times: {}{},\n  steps: {{{}}},\n  next: {{u: "
        "'clip(u + 0.05 * {}, -99, 99)', v: {}{}}}}}",
        has_clock ? ", t: 0.0" : "", 2 + below(30), more, fmt::join(lines_, ",\n    "), arrays_.back(), other,
        has_clock ? ", t: '" + clock + "'" : "");
  }

  std::mt19937_64 random_;
  std::string usual_mode_;
  std::vector<std::string> arrays_;
  std::vector<std::string> lines_;
};

TEST_P(Fusion, NeverChangesABit) {
  const auto seeds = static_cast<unsigned>(std::stoi(environment("SLABFLOW_SEEDS")
                                                         .value_or(GetParam() == "cpu"    ? "100"
                                                                   : GetParam() == "cuda" ? "12"
                                                                                          : "4")));
  const auto first = static_cast<unsigned>(std::stoi(environment("SLABFLOW_FIRST_SEED").value_or("0")));
  for (unsigned seed = first; seed < first + seeds; ++seed) {
    const RandomChain job(seed);
    SCOPED_TRACE(fmt::format("seed {}, {} {}:\n{}", seed, name_of(job.dtype), describe(job.shape), job.steps));
    const Arrays inputs{
        {"a", noise(job.dtype, job.shape, seed)},
        {"b", noise(SLABFLOW_FLOAT32, job.shape, seed + 1)},
        {"profile", noise(SLABFLOW_FLOAT32,
                          seed % 2 == 0 ? Coords{job.shape.back()} : Coords{job.shape[job.shape.size() - 2], 1}, 2)}};
    EXPECT_NO_THROW(expect_plain_bits(inputs, job.steps, job.limits));
  }
}

TEST_P(Fusion, LongWindowsHaveTheBitsOfTheCpu) {
  const std::vector<std::tuple<DType, Coords, std::string>> cases{
      {SLABFLOW_FLOAT32, {70, 1090}, "gaussian_filter, sigma: [17, 19]"},
      {SLABFLOW_UINT8, {5, 9, 131}, "mean_filter, size: [130, 1, 140], mode: wrap"},
      {SLABFLOW_FLOAT32, {150, 500}, "minimum_filter, size: [101, 40], mode: constant, cval: 3"},
      {SLABFLOW_INT64, {41, 3, 260}, "maximum_filter, size: [35, 1, 64], mode: mirror"}};
  for (const auto& [dtype, shape, filter] : cases) {
    SCOPED_TRACE(filter);
    expect_plain_bits({{"a", noise(dtype, shape, 4)}}, "wide: {input: a, op: " + filter + "}", {.alone = true});
  }
}

TEST_P(Fusion, FootprintsHaveTheBitsOfTheCpu) {
  expect_plain_bits({{"a", noise(SLABFLOW_FLOAT32, {12, 20, 130}, 4)}},
                    R"(small: {op: opening, input: a, footprint: [[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]]}
disk: {op: maximum_filter, input: a, footprint: ball, size: [1, 9, 9], skip_nan: true}
sphere: {op: minimum_filter, input: a > 12, footprint: ball, size: 11})",
                    {.alone = true});
}

TEST_P(Fusion, StepsWithoutCudaKernelsRunOnTheHost) {
  expect_plain_bits({{"a", noise(SLABFLOW_FLOAT32, {12, 20, 130}, 4)}},
                    R"(parts: {op: label, input: a > 35}
row: {op: select, input: a, select: '0, 0'}
table: {op: regionprops, input: parts.labels, intensity: row}
profile: {op: sum, input: a, axes: [2], by: row > 30}
columns: {op: max, input: a, axes: [0, 2], by: parts.labels % 3}
depth: {op: distance_transform, input: a > 20}
basins: {op: watershed, input: a, markers: parts.labels}
middle: {op: median_filter, input: a, footprint: ball, size: 3}
mesh: {op: refine, input: a, tolerance: 40, root: 4, balance: true, fields: [depth]}
split: {op: reshape, input: a, shape: [3, 4, 20, 130]}
peaks: {op: find_peaks, input: split, threshold: 40})",
                    {.memory = 4 << 20});
}

TEST_P(Fusion, HeatTakesEightRoundsInAKernel) {
  const int before = emulated_launches().fused;
  expect_plain_bits({{"a", noise(SLABFLOW_FLOAT32, {37, 130}, 1)}},
                    "heat: {op: iterate, state: {u: a}, steps: {curve: {op: laplace, input: u}}, next: {u: u + 0.1 * "
                    "curve}, times: 19}",
                    {.alone = true});
  if (GetParam() == "emulated") {
    EXPECT_LE(emulated_launches().fused - before, 5);
    EXPECT_GE(emulated_launches().fused - before, 3);
  }
}

TEST_P(Fusion, ConjugateGradientsAreReplayedWithTheirScalars) {
  const std::string solver = R"(start: {op: dot, input: [b, b]}
cg:
  op: iterate
  state: {x: b * 0, r: b, p: b, rs: start}
  steps:
    curve: {op: laplace, input: p, mode: constant}
    bend: {op: dot, input: [p, curve]}
    alpha: -rs / bend
    rest: r + alpha * curve
    left: {op: dot, input: [rest, rest]}
  next: {x: x + alpha * p, r: rest, p: rest + left / rs * p, rs: left}
  )";
  for (const auto& [dtype, ending] :
       {std::pair(SLABFLOW_FLOAT32, "times: 45"),
        {SLABFLOW_FLOAT64, "times: 99\n  until: left < 1e-3\n  record: {history: sqrt(left)}"}}) {
    const int before = emulated_launches().replayed;
    expect_plain_bits({{"b", noise(dtype, {6, 101}, 3)}}, solver + ending, {.alone = true});
    if (GetParam() == "emulated") {
      EXPECT_GT(emulated_launches().replayed - before, 20);
    }
  }
}

TEST_P(Fusion, BatchesOfRoundsEndWhereSingleOnesDo) {
  expect_plain_bits({{"a", noise(SLABFLOW_FLOAT32, {2, 96}, 1)}},
                    "loop: {op: iterate, state: {u: a, v: a, t: 1.0, n: 0}, times: 403, next: {u: v * 0.5 + t, v: u, "
                    "t: 1 / max(u), n: n + 1}}",
                    {.alone = true});
}

TEST_P(Fusion, SumsAreRoundedOnTheDeviceAsOnTheHost) {
  const double tiny = std::numeric_limits<double>::denorm_min();
  const double huge = std::numeric_limits<double>::max();
  const std::vector<Numbers> sums{
      {1, 0x1p-53},     {1, 0x1p-53, tiny},  {1 + 0x1p-52, 0x1p-53}, {-1, -0x1p-53, -tiny}, {1, -tiny},
      {tiny, 2 * tiny}, {huge, huge, -huge}, {huge, huge},           {huge, 0x1p970},       {5, -5},
      {HUGE_VAL, 1},    {-HUGE_VAL, 1},      {HUGE_VAL, -HUGE_VAL},  {-3e-170, 1e-170}};
  for (Numbers terms : sums) {
    SCOPED_TRACE(testing::PrintToString(terms));
    terms.resize(96);
    // The dot product of the last terms is far below the least double.
    expect_plain_bits({{"a", array({1, 96}, terms)}},
                      "loop: {op: iterate, state: {u: a, s: 0.0, d: 0.0}, times: 16, steps: {w: u * 1, m: -u * 1e-8, "
                      "product: {op: dot, input: [w, m]}}, "
                      "next: {u: w, s: sum(w), d: product}}",
                      {.alone = true});
  }
}

}  // namespace
}  // namespace slabflow::test
