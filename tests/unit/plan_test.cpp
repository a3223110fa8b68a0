// Plans need no MPI, GPU or data, so these tests plan for any machine.
#include "core/plan/prediction.hpp"
#include "core/plan/regions.hpp"
#include "core/plan/summary.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/plugins.hpp"

namespace slabflow::test {
namespace {

constexpr Index mebibyte = 1 << 20;

/// A job over a generated stack of this shape.
Plan plan_for(const std::string& shape, const std::string& steps, const Resources& resources) {
  Arrays none;
  const MemoryFormats formats(none, none);
  const std::string text =
      "inputs: {a: {formula: index() % 9, dtype: uint16, shape: [" + shape + "]}}\nsteps: {" + steps + "}";
  return CheckedJob(parse_job(text, "job.yaml"), Registry(plugin_folder()), formats).plan(resources);
}

constexpr const char* smoothing =
    "b: a * 0.5, c: b + 1, d: {op: mean_filter, input: c, size: 3}, e: {op: dot, input: [d, d]}";

TEST(Plans, AChainIsOnePassAndItsFormulasOneKernel) {
  const Plan plan = plan_for("64, 512, 512", smoothing, {1, 4, true, 1024 * mebibyte, 1024 * mebibyte});
  ASSERT_EQ(plan.passes.size(), 1);
  EXPECT_EQ(plan.passes[0].tasks.size(), 2);
  EXPECT_TRUE(plan.stores.empty());
}

const Resources one_gpu{1, 4, true, 8192 * mebibyte, 65536 * mebibyte};

TEST(Plans, OnAGpuSiblingWindowsAndWhatSurroundsThemAreOneKernel) {
  const Plan plan = plan_for("64, 512, 512",
                             "b: a * 0.5, y: {op: gradient, input: b, axis: 1}, x: {op: gradient, input: b, axis: 2}, "
                             "top: max(x * x + y * y)",
                             one_gpu);
  ASSERT_EQ(plan.passes.size(), 1);
  ASSERT_EQ(plan.passes[0].fusions.size(), 1);
  EXPECT_EQ(plan.passes[0].roots[0].fusion, 0);
  for (const Task& task : plan.passes[0].tasks) EXPECT_TRUE(task.in_registers);
}

TEST(Plans, WrappingCostsNoPass) {
  EXPECT_EQ(
      plan_for(
          "512, 512",
          "b: {op: mean_filter, input: a, size: 3, mode: wrap}, c: {op: laplace, input: b * b, mode: wrap}, d: sum(c)",
          {2, 1, false, 64 * mebibyte})
          .passes.size(),
      1);
}

TEST(Plans, ManyShortAxesAreNotComputedBeyondTheirEdges) {
  EXPECT_EQ(
      plan_for("8, 8, 8, 8", "c: {op: laplace, input: a * a, mode: wrap}, d: sum(c)", {2, 1, false, 64 * mebibyte})
          .passes.size(),
      2);
}

TEST(Plans, RoundsBetweenTestsShareASweep) {
  const auto rounds_at_once = [](const std::string& shape, const std::string& more) {
    const Plan plan = plan_for(shape,
                               "loop: {op: iterate, state: {u: a * 1.0}, steps: {c: {op: laplace, input: u}}, next: "
                               "{u: u + 0.1 * c}, times: 999" +
                                   more + "}",
                               one_gpu);
    return std::ranges::max(plan.passes, {}, &Pass::rounds).rounds;
  };
  EXPECT_EQ(rounds_at_once("4096, 4096", ""), 8);
  EXPECT_EQ(rounds_at_once("4096, 4096", ", until: max(c) < 1, every: 7"), 6);
  EXPECT_EQ(rounds_at_once("4096, 4096", ", until: max(c) < 1"), 1);
  EXPECT_EQ(rounds_at_once("256, 256, 256", ""), 2);
}

TEST(Plans, ARoundOfConjugateGradientsMovesTenArrays) {
  const Plan plan = plan_for("1024, 1024",
                             "cg: {op: iterate, state: {x: a * 0.0, r: a * 1.0, p: a * 1.0, s: 1.0}, times: 9, steps: "
                             "{c: {op: laplace, input: p}, "
                             "d: {op: dot, input: [p, c]}, q: r - s / d * c, t: {op: dot, input: [q, q]}}, next: {x: x "
                             "+ s / d * p, r: q, p: q + t / s * p, s: t}}",
                             one_gpu);
  Index arrays = 0;
  for (const Pass& pass : std::span(plan.passes).subspan(1)) {
    arrays += std::ranges::count_if(pass.tasks, [](const Task& task) { return task.store() != none; });
    arrays += std::ranges::count_if(pass.roots, [](const Root& root) { return root.store() != none; });
  }
  EXPECT_EQ(arrays, 10);
}

TEST(Plans, ABlockHoldsMuchOfEachFrameWhoseGroupsItTallies) {
  const Plan plan = plan_for("64, 1024, 1024",
                             "frame: {op: select, input: a, select: '0'}, ring: {formula: frame, dtype: int32}, "
                             "means: {op: mean, input: a, axes: [1, 2], by: ring, groups: 999}, top: max(means)",
                             {1, 1, false, 1024 * mebibyte});
  const auto tally =
      std::ranges::find(plan.passes, Coords{64, 1024, 1024}, [](const Pass& pass) { return pass.domain.shape; });
  ASSERT_NE(tally, plan.passes.end());
  EXPECT_GE(tally->tile[1] * tally->tile[2], 1 << 16);
}

TEST(Plans, ReductionsOfOneArrayShareAPass) {
  EXPECT_EQ(plan_for("64, 512", "b: mean(a) + std(a) + max(a)", {1, 1, false, 64 * mebibyte}).passes.size(), 1);
}

TEST(Plans, SmallWindowsFit16MForAStackAndForOneHugeImage) {
  for (const bool on_gpu : {false, true}) {
    for (const std::string shape : {"4000, 4000, 4000", "3000000, 3000000", "9000000000000"}) {
      const Plan plan = plan_for(shape, smoothing, {3, 16, on_gpu, 16 * mebibyte, 16 * mebibyte});
      EXPECT_LE(std::max(plan.peak_host_bytes, plan.peak_device_bytes), 16 * mebibyte) << shape;
    }
  }
}

TEST(Plans, AStateGoesToTheDeviceThenTheHostThenScratch) {
  const auto place_with = [](Index host, Index device) {
    return plan_for("8192, 8192", "loop: {op: iterate, state: {u: a}, next: {u: u + 1}, times: 9}",
                    {1, 2, true, host * mebibyte, device * mebibyte})
        .stores.at(0)
        .place;
  };
  EXPECT_EQ(place_with(1024, 1024), Place::backend);
  EXPECT_EQ(place_with(1024, 128), Place::host);
  EXPECT_EQ(place_with(128, 128), Place::scratch);
}

TEST(Plans, ManyRanksSplitSeveralAxesToKeepHalosThin) {
  const auto split_for = [](int ranks, int ranks_per_node = 1) {
    Resources resources{ranks, 4, true, 8192 * mebibyte, 65536 * mebibyte};
    resources.ranks_per_node = ranks_per_node;
    return plan_for("2048, 2048, 2048",
                    "loop: {op: iterate, state: {u: a * 1.0}, times: 9, next: {u: u + d}, steps: {d: {op: laplace, "
                    "input: u}}}",
                    resources)
        .stores.at(0)
        .split;
  };
  EXPECT_EQ(split_for(8, 8).grid(), Coords({8, 1, 1}));
  EXPECT_EQ(split_for(8).grid(), Coords({2, 2, 2}));
  const Split split = split_for(512);
  const Coords ones = Coords::filled(3, 1);
  const Box whole = Box::whole({2048, 2048, 2048});
  Index held = 0;
  for (int rank = 0; rank < 512; ++rank) {
    for (const Box& part : split.parts(rank)) held += intersection(part.grown(ones, ones), whole).shape().product();
  }
  EXPECT_GT(held, whole.shape().product());
  EXPECT_LT(held, whole.shape().product() / 100 * 105);
}

TEST(Plans, WorkGrowsWithTheLengthOfAChainOfReductions) {
  const auto formulas_run = [](int length, Index memory) {
    std::string steps = "s0: a * 1.0";
    for (int i = 1; i <= length; ++i) steps += fmt::format(", s{0}: s{1} - 0.5 * mean(s{1})", i, i - 1);
    size_t count = 0;
    for (const Pass& pass :
         plan_for("64, 512, 512", fmt::format("{}, end: sum(s{})", steps, length), {1, 2, false, memory}).passes) {
      for (const Task& task : pass.tasks) count += task.is_computed() ? 1 + task.fused.size() : 0;
    }
    return count;
  };
  for (const Index memory : {16 * mebibyte, 1024 * mebibyte})
    EXPECT_LE(formulas_run(250, memory), 12 * formulas_run(25, memory));
}

/// A stack in a file, of which a plan needs only the description.
class DescribedStack : public Formats, public Source {
 public:
  /// Without a chunk shape it is stored plainly.
  DescribedStack(DType dtype, const Coords& shape, const Coords& chunk = {}) {
    info_.dtype = dtype;
    info_.shape = shape;
    info_.chunk = chunk.empty() ? Coords::filled(shape.size(), 1) : chunk;
    info_.decoder_bytes = info_.chunk_bytes = chunk.empty() ? 0 : chunk.product() * bytes_of(dtype);
  }

  double bytes() const { return static_cast<double>(info_.shape.product() * bytes_of(info_.dtype)); }

  struct Costs {
    Traffic traffic;
    double computed = 0;  ///< the elements that kernels make, over those of the stack
    std::vector<double> times;
    Index peak_bytes = 0;
  };

  /// For steps over the stack `a`, of which those in `saved` go to a file.
  Costs costs_of(const std::string& steps, const std::string& saved, const Resources& resources) const {
    const CheckedJob job(
        parse_job(fmt::format("inputs: {{a: a}}\nsteps: {{{}}}\noutputs: {{out: [{}]}}", steps, saved), "job.yaml"),
        Registry(plugin_folder()), *this);
    const Plan plan = job.plan(resources);
    const Prediction prediction = predict(job.graph(), plan, MachineModel::typical(resources.on_gpu));
    Costs costs{total_traffic(summarise(job.graph(), plan)), 0, {}, plan.peak_host_bytes};
    for (const Pass& pass : plan.passes) {
      costs.times.push_back(prediction.passes[costs.times.size()].seconds());
      const std::vector<TaskExtents> extents = extents_for(job.graph(), pass, pass.tile);
      const Index tiles = BoxGrid(Box::whole(pass.domain.shape), pass.tile).size();
      for (size_t i = 0; i < extents.size(); ++i) {
        if (pass.tasks[i].is_computed())
          costs.computed +=
              static_cast<double>(tiles * extents[i].box.product()) / static_cast<double>(info_.shape.product());
      }
    }
    return costs;
  }

  const SourceInfo& info() const override { return info_; }
  void read(const Region& /*region*/, std::byte* /*to*/) const override { FAIL() << "a plan reads no data"; }
  std::shared_ptr<Source> open(const InputAddress& /*address*/, const Team& /*team*/) const override {
    return std::make_shared<DescribedStack>(*this);
  }
  void lay_out(OutputSpec& output) const override {
    for (SavedArray& array : output.arrays)
      array.chunk = array.name == "packed" ? Coords{1, 64, array.shape.back()} : Coords{};
  }
  std::unique_ptr<Sink> create(const OutputSpec& /*output*/, const SinkContext& /*context*/) const override {
    return nullptr;
  }

 private:
  SourceInfo info_;
};

TEST(Plans, ReductionsAlongFramesDecodeEachChunkOnce) {
  const DescribedStack stack(SLABFLOW_FLOAT32, {600, 120, 360}, {1, 120, 360});
  for (const int ranks : {1, 2, 3, 4, 7, 16, 64}) {
    const Resources resources{ranks, 2, false, 16 * mebibyte};
    const Traffic mean = stack.costs_of("b: 'mean(a, axis=0)'", "b", resources).traffic;
    const Traffic median = stack.costs_of("b: {op: median, input: a, axes: 0}", "b", resources).traffic;
    EXPECT_NEAR(mean.decoded / stack.bytes(), 1, 0.07) << ranks;
    // The frames make ten groups, and more ranks than that share the decoding through scratch.
    EXPECT_LE(mean.spilled, ranks <= 10 ? 0 : stack.bytes()) << ranks;
    EXPECT_NEAR(median.decoded / stack.bytes(), 1, 0.01) << ranks;
    EXPECT_LE(median.spilled, stack.bytes()) << ranks;
  }
}

TEST(Plans, HalosNeitherDecodeChunksAgainNorMultiplyTheWork) {
  const DescribedStack frames(SLABFLOW_FLOAT32, {32, 2048, 2048}, {1, 2048, 2048});
  EXPECT_LE(frames.costs_of("b: {op: gaussian_filter, input: a, sigma: 1}", "b", {1, 2, false, 256 * mebibyte})
                .traffic.decoded,
            1.5 * frames.bytes());
  const DescribedStack cube(SLABFLOW_FLOAT32, {300, 300, 300});
  const auto wide = cube.costs_of("b: {op: gaussian_filter, input: a, sigma: 10}", "b", {1, 2, false, 16 * mebibyte});
  EXPECT_LE(wide.traffic.read, 1.1 * cube.bytes());
  EXPECT_LE(wide.traffic.spilled, cube.bytes());
  EXPECT_LE(wide.computed, 3.5);
}

TEST(Plans, AStencilOn512RanksExchangesUnderFivePercent) {
  const DescribedStack cube(SLABFLOW_FLOAT32, {2048, 2048, 2048});
  const double exchanged =
      cube.costs_of("loop: {op: iterate, state: {u: a}, times: 1, next: {u: d}, steps: {d: {op: laplace, input: u}}}",
                    "loop.u", {512, 4, true, 8192 * mebibyte, 65536 * mebibyte})
          .traffic.exchanged;
  EXPECT_GT(exchanged, 0);
  EXPECT_LT(exchanged, 0.05 * cube.bytes());
}

TEST(Plans, ThreeLevelsOfBinsTakeOneRead) {
  const DescribedStack cube(SLABFLOW_UINT16, {1024, 1024, 1024});
  const auto costs = cube.costs_of(
      "b: {op: bin, input: a, factor: 2}, c: {op: bin, input: a, factor: 4}, d: {op: bin, input: a, factor: 8}",
      "b, c, d", {4, 2, false, 16 * mebibyte});
  EXPECT_EQ(costs.traffic.read, cube.bytes());
  EXPECT_EQ(costs.traffic.spilled, 0);
}

TEST(Plans, ATreeBesideACompressedOutputFits64M) {
  const DescribedStack scan(SLABFLOW_FLOAT32, {1800, 2048, 2048});
  EXPECT_LE(scan.costs_of("packed: a * 2, tree: {op: refine, input: packed, tolerance: 1}", "packed, tree",
                          {1, 2, false, 64 * mebibyte})
                .peak_bytes,
            64 * mebibyte);
}

TEST(Plans, ProgressWeighsAPassByWhatItReadsAndNotByItsResult) {
  const DescribedStack stack(SLABFLOW_FLOAT32, {100, 512, 512});
  const std::vector<double> times =
      stack.costs_of("b: 'std(a, axis=0)', c: b - mean(b)", "c", {1, 2, false, 64 * mebibyte}).times;
  ASSERT_EQ(times.size(), 2);
  EXPECT_GT(times[0], 10 * times[1]);
}

TEST(Plans, AHundredTerabytesOn4096RanksArePlannedWithinASecond) {
  const double start = Meter::now();
  const Plan plan = plan_for("190735, 16384, 16384", smoothing, {4096, 16, true, 8192 * mebibyte, 65536 * mebibyte});
  EXPECT_LT(Meter::now() - start, 1);
  EXPECT_EQ(plan.passes.at(0).split.grid().product(), 4096);
}

}  // namespace
}  // namespace slabflow::test
