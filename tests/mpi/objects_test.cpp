// The kernels for groups and objects on a GPU give the bits of those on the CPU, which tests/e2e compares with SciPy.
// SLABFLOW_SEEDS asks for more random jobs, and SLABFLOW_FIRST_SEED for others.
#include "core/base/text.hpp"
#include "tests/support/jobs.hpp"

namespace slabflow::test {
namespace {

class Objects : public BackendTest {
 protected:
  /// Runs the steps that `write` gives for each seed. They may use `mask`, `image` and `keys`.
  void expect_cpu_bits(const std::function<std::string()>& write) {
    const bool is_emulated = GetParam() == "emulated";
    const int first = std::stoi(environment("SLABFLOW_FIRST_SEED").value_or("1"));
    const int count = std::stoi(environment("SLABFLOW_SEEDS").value_or(is_emulated ? "2" : "12"));
    for (int seed = first; seed < first + count && !HasFailure(); ++seed) {
      random_.seed(seed);
      const Arrays inputs = random_inputs(is_emulated ? 6000 : 200'000);
      const std::string steps = write();
      SCOPED_TRACE(
          fmt::format("seed {}, {} {}:\n{}", seed, name_of(inputs.at("image").dtype()), describe(shape_), steps));
      const Limits limits{below(3) == 0 ? 3 << 20 : 1 << 30, 2, below(2) == 0, below(4) == 0 ? seed : 0U};
      expect_plain_bits(inputs, steps, limits);
    }
  }

  Index below(Index limit) { return static_cast<Index>(random_() % limit); }
  std::string one_of(std::initializer_list<const char*> choices) { return choices.begin()[below(std::ssize(choices))]; }

  std::string per_axis(std::initializer_list<const char*> choices) {
    std::vector<std::string> values;
    std::generate_n(std::back_inserter(values), shape_.size(), [&] { return one_of(choices); });
    return fmt::format("[{}]", fmt::join(values, ", "));
  }

  std::vector<int> some_axes() {
    std::vector<int> axes;
    for (int axis = 0; axis < shape_.size(); ++axis) {
      if (below(5) > 0 || (axes.empty() && axis + 1 == shape_.size())) axes.push_back(axis);
    }
    return axes;
  }

  std::string neighbours() {
    const std::vector<int> axes = some_axes();
    return fmt::format("axes: [{}], connectivity: {}", fmt::join(axes, ", "), 1 + below(std::ssize(axes)));
  }

 private:
  /// Each element tends to repeat a neighbour, so that there are runs and patches.
  Numbers patches(const std::function<double()>& fresh) {
    Numbers elements(shape_.product());
    const Index patience = std::array{1, 3, 20, 3000}.at(below(4));
    for (Index i = 0; i < std::ssize(elements); ++i) {
      const Index back = below(2) == 0 ? 1 : shape_.back();
      elements[i] = i < back || below(patience) == 0 ? fresh() : elements[i - back];
    }
    return elements;
  }

  Arrays random_inputs(Index elements) {
    shape_ = Coords::filled(static_cast<int>(1 + below(4)), 1);
    for (int axis = 0; axis < shape_.size(); ++axis) {
      const double even_share = std::pow(elements / shape_.product(), 1.0 / (shape_.size() - axis));
      shape_[axis] = 1 + below(convert<Index>(even_share * (axis + 1 < shape_.size() ? 1.3 : 1) + 1));
    }
    const Index density = 1 + below(9);
    const Numbers mask = patches([&] { return below(10) < density ? 1 : 0; });
    const Index keys = std::array{3, 100, 2000}.at(below(3));
    const DType dtype = below(2) == 0 ? SLABFLOW_FLOAT32 : all_dtypes.at(below(all_dtypes.size()));
    Numbers image = normal_numbers(shape_.product(), random_());
    const Index spread = is_real(dtype) ? std::array{1, 40, 250}.at(below(3)) : 12;
    for (double& x : image) x = std::ldexp(x, static_cast<int>(below(spread) - (is_real(dtype) ? spread / 2 : 0)));
    for (const double odd : {quiet_nan<double>(), HUGE_VAL, -HUGE_VAL, 1e-44, -0.0})
      image[below(std::ssize(image))] = is_real(dtype) ? odd : 0;
    return {{"mask", array_of_type(below(2) == 0 ? SLABFLOW_BOOL : SLABFLOW_FLOAT32, shape_, mask)},
            {"image", array_of_type(dtype, shape_, image)},
            {"keys", array_of_type(below(2) == 0 ? SLABFLOW_INT32 : SLABFLOW_INT64, shape_,
                                   patches([&] { return below(keys) - 1; }))}};
  }

  std::mt19937 random_;
  Coords shape_;
};
INSTANTIATE_TEST_SUITE_P(, Objects, testing::Values("cuda", "emulated"), [](const auto& each) { return each.param; });

TEST_P(Objects, Labels) {
  expect_cpu_bits([&] {
    const std::string wrap = per_axis({"false", "false", "true"});
    const std::string cleaning = one_of({"fill_holes", "clear_border", "remove_small_objects, min_size: 5"});
    const std::string first = neighbours();
    return fmt::format("found: {{op: label, input: mask, {}, wrap: {}}}\nclean: {{op: {}, input: mask, {}}}", first,
                       wrap, cleaning, neighbours());
  });
}

TEST_P(Objects, Distances) {
  expect_cpu_bits([&] {
    const std::string spacing = below(3) == 0 ? per_axis({"1", "0.3", "2"}) : "1";
    return fmt::format(
        "depth: {{op: distance_transform, input: mask, spacing: {}, axes: [{}]}}\n"
        "far: {{op: distance_transform, input: 'mask != 0 or index() % 1501 > 0'}}\n"
        "width: {{op: local_thickness, input: 'mask != 0 and index() % 997 > 0'}}",
        spacing, fmt::join(some_axes(), ", "));
  });
}

TEST_P(Objects, Basins) {
  expect_cpu_bits([&] {
    const std::string heights = one_of({"image", "keys % 3"});
    return fmt::format(
        "basins: {{op: watershed, input: {}, markers: 'where(index() % 97 == 0, keys + 1, 0)', mask: 'mask != 0 or "
        "index() % 3 > 0', {}}}",
        heights, neighbours());
  });
}

TEST_P(Objects, Regions) {
  expect_cpu_bits([&] {
    const std::string labels = one_of({"keys", "keys", "keys * keys * 1000"});
    const std::string columns =
        one_of({"label area centroid bbox mean", "min max sum", "std axis_lengths centroid_weighted sum bbox"});
    std::string steps = fmt::format("_table: {{op: regionprops, input: {}, intensity: image, spacing: {}}}", labels,
                                    per_axis({"1", "0.3"}));
    for (const std::string& column : split(columns, ' ')) steps += fmt::format("\nits_{0}: _table.{0}", column);
    return steps;
  });
}

TEST_P(Objects, Groups) {
  expect_cpu_bits([&] {
    std::string steps = "sparse: {op: mean, input: image, by: keys * 40, groups: 80000}";
    for (const char* name : {"a", "b"}) {
      const std::string statistic = one_of({"sum", "mean", "mean", "min", "max", "std"});
      const std::string skips = one_of({"true", "false"});
      steps += fmt::format("\n{}: {{op: {}, input: image, by: keys % 50 - 1, skip_nan: {}, axes: [{}]}}", name,
                           statistic, skips, fmt::join(some_axes(), ", "));
    }
    return steps;
  });
}

TEST_P(Objects, RingsOfEachFrame) {
  const Coords shape{41, 21, 50};
  Numbers rings;
  for (Index i = 0; i < shape[1] * shape[2]; ++i)
    rings.push_back(std::floor(std::hypot(i / 50 - 9, i % 50 - 20)) - 2);  // NOLINT(bugprone-integer-division)
  for (const DType dtype : {SLABFLOW_FLOAT32, SLABFLOW_FLOAT64, SLABFLOW_UINT8, SLABFLOW_UINT16, SLABFLOW_INT64}) {
    Numbers image = normal_numbers(shape.product(), 1);
    if (is_real(dtype)) {
      image[3000] = quiet_nan<double>();
      image[5000] = 1e30;
      image[7000] = HUGE_VAL;
      image[9000] = 1e-40;
    } else {
      for (double& value : image) value = std::floor(std::abs(value) * 40);
    }
    const Arrays inputs{{"a", array_of_type(dtype, shape, image)},
                        {"ring", array_of_type(SLABFLOW_INT16, {21, 50}, rings)}};
    expect_plain_bits(inputs,
                      "usual: {op: mean, input: a, axes: [1, 2], by: ring}\n"
                      "peak: {op: max, input: a, axes: [1, 2], by: ring, skip_nan: true}");
  }
}

TEST_P(Objects, Footprints) {
  expect_cpu_bits([&] {
    const std::string size = per_axis({"1", "3", "5"});
    return fmt::format(
        "_bools: mask != 0\neroded: {{op: opening, input: _bools, footprint: ball, size: {0}}}\n"
        "wide: {{op: maximum_filter, input: _bools, footprint: [1, 0, 0, 1{1}, 1], mode: wrap}}\n"
        "middle: {{op: median_filter, input: image, footprint: ball, size: {0}, skip_nan: {2}}}",
        size, fmt::format(", {}", fmt::join(std::vector(1 + below(70), 0), ", ")), one_of({"true", "false"}));
  });
}

TEST_P(Objects, GroupsOfManyShortSlices) {
  Numbers months(30);
  for (size_t i = 0; i < months.size(); ++i) months[i] = static_cast<double>(i % 7) - 1 + (i % 7 == 6 ? 1 : 0);
  const Arrays inputs{{"a", array_of_type(SLABFLOW_FLOAT32, {30, 9, 40}, normal_numbers(30 * 9 * 40, 1))},
                      {"month", array_of_type(SLABFLOW_INT16, {30}, months)}};
  expect_plain_bits(inputs,
                    "usual: {op: mean, input: a, axes: [0], by: month}\n"
                    "middle: {op: median, input: a, axes: [0], by: month}\n"
                    "warm: {op: sum, input: a > 0, axes: [0], by: month, groups: 9}");
}

}  // namespace
}  // namespace slabflow::test
