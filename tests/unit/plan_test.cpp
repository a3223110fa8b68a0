// Plans need no MPI, GPU or data, so these tests plan for any machine.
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
  return CheckedJob(parse_job(text, "job.yaml"), plugin_folder(), formats).plan(resources);
}

constexpr const char* smoothing =
    "b: a * 0.5, c: b + 1, d: {op: mean_filter, input: c, size: 3}, e: {op: dot, input: [d, d]}";

TEST(Plans, AChainIsOnePassAndItsFormulasOneKernel) {
  const Plan plan = plan_for("64, 512, 512", smoothing, {1, 4, true, 1024 * mebibyte, 1024 * mebibyte});
  ASSERT_EQ(plan.passes.size(), 1);
  EXPECT_EQ(plan.passes[0].tasks.size(), 2);
  EXPECT_TRUE(plan.stores.empty());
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
  const auto split_for = [](int ranks) {
    return plan_for("2048, 2048, 2048",
                    "loop: {op: iterate, state: {u: a * 1.0}, times: 9, next: {u: u + d}, steps: {d: {op: laplace, "
                    "input: u}}}",
                    {ranks, 4, true, 8192 * mebibyte, 65536 * mebibyte})
        .stores.at(0)
        .split;
  };
  EXPECT_EQ(split_for(8).grid(), Coords({8, 1, 1}));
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
      for (const Task& task : pass.tasks) count += task.origin == Task::Origin::computed ? 1 + task.fused.size() : 0;
    }
    return count;
  };
  for (const Index memory : {16 * mebibyte, 1024 * mebibyte})
    EXPECT_LE(formulas_run(250, memory), 12 * formulas_run(25, memory));
}

TEST(Plans, AHundredTerabytesOn4096RanksArePlannedWithinASecond) {
  const double start = Meter::now();
  const Plan plan = plan_for("190735, 16384, 16384", smoothing, {4096, 16, true, 8192 * mebibyte, 65536 * mebibyte});
  EXPECT_LT(Meter::now() - start, 1);
  EXPECT_EQ(plan.passes.at(0).split.grid().product(), 4096);
}

}  // namespace
}  // namespace slabflow::test
