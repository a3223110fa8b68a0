#include "tests/support/jobs.hpp"

namespace {

struct MpiCalls {
  int messages = 0;
  int collectives = 0;
} mpi_calls;

}  // namespace

// MPI's profiling interface lets a program count the calls that it makes.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  ++mpi_calls.messages;
  return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op how, MPI_Comm comm,
                   MPI_Request* request) {
  ++mpi_calls.collectives;
  return PMPI_Iallreduce(from, to, count, type, how, comm, request);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace slabflow::test {
namespace {

using Iterate = BackendTest;
SLABFLOW_ON_BOTH_BACKENDS(Iterate);

TEST_P(Iterate, DiffusionOnATorusEqualsPlainLoopsInAnyMemory) {
  constexpr Index rows = 90;
  constexpr Index columns = 700;
  // Whole numbers and a rate of 1/8 keep every step exact.
  Numbers u = normal_numbers(rows * columns, 5);
  for (double& x : u) x = std::round(100 * x);
  const Arrays inputs{{"start", array({rows, columns}, u)}};
  for (int round = 0; round < 5; ++round) {
    const Numbers old = u;
    const auto at = [&](Index y, Index x) { return old[(y + rows) % rows * columns + (x + columns) % columns]; };
    for (Index y = 0; y < rows; ++y) {
      for (Index x = 0; x < columns; ++x)
        u[y * columns + x] += (at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1) - 4 * at(y, x)) / 8;
    }
  }
  const std::string step =
      "heat: {op: iterate, state: {u: start}, steps: {curve: {op: laplace, input: u, mode: wrap}}, next: {u: u + curve "
      "/ 8}, times: 5}";
  for (const Limits& limits : {Limits{}, Limits{1 << 30, 3}, Limits{1 << 20, 2}, Limits{128 << 10, 1}}) {
    EXPECT_THAT(run(inputs, step, limits).at("heat.u"), holds(u)) << limits.memory;
  }
}

TEST_P(Iterate, RoundsWithoutAReductionShareTheirMessagesAndNeedNoCollective) {
  if (Communicator(MPI_COMM_WORLD).size() != 2) GTEST_SKIP() << "it counts for two ranks";
  const auto calls_of = [](int times, const std::string& more) {
    mpi_calls = {};
    run({{"a", array({128, 128}, normal_numbers(Index{128} * 128, 1))}},
        fmt::format("heat: {{op: iterate, state: {{u: a}}, steps: {{curve: {{op: laplace, input: u}}}}, next: {{u: u + "
                    "curve / 8}}, times: {}{}}}",
                    times, more));
    return mpi_calls;
  };
  const MpiCalls few = calls_of(8, "");
  const double start = Meter::now();
  const MpiCalls many = calls_of(4008, "");
  const double seconds = Meter::now() - start;
  EXPECT_EQ(many.messages - few.messages, 4000 / 8);
  // The ranks look out about twenty times a second, and more often at first or after a slow round.
  EXPECT_LT(many.collectives - few.collectives, 30 + 100 * seconds);

  const std::string until = ", until: max(u) < -9";
  const MpiCalls tested = calls_of(208, until);
  EXPECT_EQ(tested.messages, 208);
  EXPECT_NEAR((tested.collectives - calls_of(8, until).collectives) / 200.0, 1, 0.5);
}

TEST_P(Iterate, StatesChangeTogether) {
  const Arrays results = run({{"ones", array<int64_t>({1, 1, 1})}},
                             "series: {op: iterate, state: {a: ones, b: ones, total: 0}, next: {a: b, b: a + b, total: "
                             "total + sum(a)}, times: 6}");
  EXPECT_THAT(results.at("series.a"), holds({13, 13, 13}));
  EXPECT_THAT(results.at("series.b"), holds({21, 21, 21}));
  EXPECT_THAT(results.at("series.total"), holds({3 * (1 + 1 + 2 + 3 + 5 + 8)}));
}

TEST_P(Iterate, UntilIsTestedAfterEveryNthRound) {
  const std::vector<std::tuple<std::string, double, double>> cases{
      {"times: 50", 7, 1}, {"times: 50, every: 5", 10, 1}, {"times: 6", 6, 0}, {"times: 0", 0, 0}};
  for (const auto& [options, rounds, converged] : cases) {
    const Arrays results =
        run({{"a", array<float>({64, 1, 8})}},
            "halve: {op: iterate, state: {u: a}, steps: {half: u / 2}, next: {u: half}, until: max(half) < 1, " +
                options + "}");
    EXPECT_THAT(results.at("halve.iterations"), holds({rounds})) << options;
    EXPECT_THAT(results.at("halve.converged"), holds({converged})) << options;
    EXPECT_EQ(results.at("halve.u").get<double>(), 64 / std::exp2(rounds)) << options;
  }
}

TEST_P(Iterate, LoopsNest) {
  const Arrays results = run({{"a", array<int32_t>({1, 2})}},
                             "outer:\n  op: iterate\n  state: {u: a}\n  times: 3\n  next: {u: inner.v + 1}\n"
                             "  steps: {inner: {op: iterate, state: {v: u}, next: {v: v + a}, times: 4}}");
  EXPECT_THAT(results.at("outer.u"), holds({16, 29}));
}

}  // namespace
}  // namespace slabflow::test
