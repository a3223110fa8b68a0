#include "tests/support/tree_reference.hpp"

namespace slabflow::test {
namespace {

/// A noisy slope with a round step in it, and for real types a patch of NaN and an infinity.
HostArray field_with_a_front(DType dtype, const Coords& shape) {
  Numbers field = normal_numbers(shape.product(), 11);
  for_each_element(Box::whole(shape), shape, [&](Index flat, const Coords& at) {
    double radius = 0;
    for (int axis = 0; axis < shape.size(); ++axis)
      radius = std::hypot(radius, static_cast<double>(at[axis]) / static_cast<double>(shape[axis]));
    field[flat] = 0.3 * field[flat] + 9 * radius + (radius < 0.6 ? 60 : 10);
    if (is_real(dtype) && radius < 0.15) field[flat] = NAN;
  });
  if (is_real(dtype)) field.back() = HUGE_VAL;
  return array_of_type(dtype, shape, field);
}

class Trees : public BackendTest {
 protected:
  static void expect_equal(ReferenceTree tree, const Limits& limits = {}) {
    tree.grow();
    Arrays inputs{{"a", tree.field}};
    std::string step = fmt::format("mesh: {{op: refine, input: a, root: {}, min_size: {}", tree.root, tree.min_size);
    if (tree.tolerance) step += fmt::format(", tolerance: {}", *tree.tolerance);
    if (!tree.tags.empty()) {
      inputs["t"] = array_of_type(SLABFLOW_BOOL, tree.field.shape(), tree.tags);
      step += ", tag: t";
    }
    SCOPED_TRACE(step + "} over " + name_of(tree.field.dtype()) + " " + describe(tree.field.shape()));
    const Arrays results = run(inputs, step + "}", limits, "mesh.image, mesh.level");
    EXPECT_THAT(results.at("mesh.count"), holds({static_cast<double>(tree.sizes.size())}));
    EXPECT_THAT(results.at("mesh.error"), holds({tree.error}));
    EXPECT_THAT(results.at("mesh.origin"), holds(tree.origins));
    EXPECT_THAT(results.at("mesh.size"), holds(tree.sizes));
    EXPECT_THAT(results.at("mesh.value"), holds(tree.values));
    EXPECT_THAT(results.at("mesh.image"), holds(tree.image));
    EXPECT_THAT(results.at("mesh.level"), holds(tree.levels));
    if (tree.tolerance && tree.min_size == 1) {
      EXPECT_LE(results.at("mesh.error").get<double>(), *tree.tolerance);
    }
  }

  static void expect_equal(const HostArray& field, double threshold, const Coords& radius, const Limits& limits) {
    const ReferencePeaks peaks(field, threshold, radius);
    const Arrays results = run({{"a", field}},
                               fmt::format("found: {{op: find_peaks, input: a, threshold: {}, radius: [{}]}}",
                                           threshold, fmt::join(radius, ", ")),
                               limits);
    SCOPED_TRACE(name_of(field.dtype()) + (" " + describe(field.shape())));
    EXPECT_THAT(results.at("found.count"), holds({static_cast<double>(peaks.values.size())}));
    EXPECT_THAT(results.at("found.index"), holds(peaks.indices));
    EXPECT_EQ(results.at("found.value"), array_of_type(field.dtype(), {std::ssize(peaks.values)}, peaks.values));
    EXPECT_THAT(numbers(results.at("found.position")), testing::Pointwise(testing::DoubleNear(1e-9), peaks.positions));
  }
};

SLABFLOW_ON_BOTH_BACKENDS(Trees);

TEST_P(Trees, RanksMayOutnumberCells) {
  Numbers field(256);
  field[7 * 16 + 7] = 1;
  EXPECT_THAT(
      run({{"a", array({16, 16}, field)}}, "mesh: {op: refine, input: a, root: 8, tolerance: 0.5}").at("mesh.count"),
      holds({13}));
  expect_equal({array({16, 16}, field), 0.5, 8});
}

TEST_P(Trees, EqualTheRecursiveReference) {
  expect_equal({field_with_a_front(SLABFLOW_FLOAT32, {1501}), 3});
  expect_equal({field_with_a_front(SLABFLOW_FLOAT32, {67, 133}), 3, 32});
  expect_equal({field_with_a_front(SLABFLOW_FLOAT64, {9, 21, 35}), 4, 16});
  expect_equal({field_with_a_front(SLABFLOW_UINT8, {40, 72}), 2, 16, 3});
  expect_equal({field_with_a_front(SLABFLOW_INT64, {5, 7, 3}), 1, 2});
  expect_equal({field_with_a_front(SLABFLOW_UINT16, {5, 7}), 1, 1});
  expect_equal({field_with_a_front(SLABFLOW_FLOAT32, {3, 5}), 0, 1 << 30});
}

TEST_P(Trees, TagsSplitCellsWithOrWithoutATolerance) {
  Numbers tags(Index{50} * 45);
  tags[0] = tags[777] = tags.back() = 1;
  expect_equal({field_with_a_front(SLABFLOW_FLOAT32, {50, 45}), std::nullopt, 16, 1, tags});
  expect_equal({field_with_a_front(SLABFLOW_INT16, {5, 10, 45}), 30, 8, 2, tags});
}

TEST_P(Trees, NoiseThatSplitsEveryCellStreamsInLittleMemory) {
  expect_equal({array_of_type(SLABFLOW_FLOAT32, {40, 300}, normal_numbers(12'000, 2)), 0, 8}, {160 << 10, 2});
}

TEST_P(Trees, NoLeafIsLostAmongMillions) {
  const Arrays results =
      run({{"rows", HostArray(SLABFLOW_UINT8, {1500, 1})}, {"columns", HostArray(SLABFLOW_UINT8, {1501})}},
          "noise: {op: iterate, times: 1, state: {leaves: 0, total: 0}, next: {leaves: mesh.count, total: "
          "sum(mesh.image == a)},\n"
          "  steps: {a: rows + columns + index(), mesh: {op: refine, input: a, tolerance: 0}}}");
  EXPECT_THAT(results.at("noise.leaves"), holds({1500 * 1501}));
  EXPECT_THAT(results.at("noise.total"), holds({1500 * 1501}));
}

TEST_P(Trees, ColumnsFeedLaterSteps) {
  const Arrays results =
      run({{"a", field_with_a_front(SLABFLOW_UINT8, {64, 96})}},
          "mesh: {op: refine, input: a, root: 16, tolerance: 0.1 * std(a)}\narea: sum(mesh.size * mesh.size)");
  EXPECT_THAT(results.at("area"), holds({64 * 96}));
}

TEST_P(Trees, PeaksEqualPlainLoops) {
  for (const Coords& shape : {Coords{3001}, Coords{9, 900}, Coords{2, 30, 130}}) {
    Numbers noise = normal_numbers(shape.product(), 4);
    for (double& x : noise) x = x < -1.5 ? NAN : 3 * x;
    Coords radius = Coords::filled(shape.size(), 1);
    radius[shape.size() - 1] = 3;
    // Rounding to integers makes ties.
    expect_equal(array_of_type(SLABFLOW_UINT8, shape, noise), 2.5, radius, {});
    expect_equal(array_of_type(SLABFLOW_FLOAT32, shape, noise), 7, radius, {96 << 10, 2});
  }
  expect_equal(array<double>({1, 2, 3}), 5, {9}, {});
}

}  // namespace
}  // namespace slabflow::test
