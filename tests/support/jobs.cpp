#include "tests/support/jobs.hpp"

#include <unistd.h>

#include "core/base/text.hpp"
#include "core/device/cuda.hpp"
#include "tests/support/emulated_gpu.hpp"
#include "tests/support/plugins.hpp"

namespace slabflow::test {
namespace {

std::map<std::string, Machine>& machines() {
  static std::map<std::string, Machine> by_backend;
  return by_backend;
}

void run_with_stops(const CheckedJob& job, const Communicator& comm, Machine machine, unsigned seed) {
  std::mt19937 random(seed);
  const Index least_memory = machine.resources.host_bytes;
  for (int patience = 4;; patience *= 2) {
    std::atomic<int> looks_left = static_cast<int>(random() % patience);
    RunOptions options{.resume = true, .checkpoints = {[&] { return --looks_left < 0; }}};
    machine.resources.host_bytes = machine.resources.device_bytes = least_memory << random() % 3 * 2;
    // Alone, rank 0 takes over what all have begun, and the reverse.
    const bool alone = random() % 3 == 0;
    const Communicator own(alone ? MPI_COMM_SELF : comm.handle());
    machine.resources.ranks = own.size();
    StickyError error;
    error.attempt([&] {
      try {
        if (!alone || comm.rank() == 0) run_job(job, own, machine, options);
      } catch (const Stopped&) {
        // The next round goes on.
      }
    });
    comm.agree(error.error());
    if (comm.all_reduce(std::filesystem::exists(job.graph().outputs[0].spec.path) ? 1 : 0, Combine::max) == 1) return;
  }
}

}  // namespace

void release_machines() { machines().clear(); }

HostArray array_of_type(DType dtype, const Coords& shape, const Numbers& elements) {
  HostArray result(dtype, shape);
  with_type(dtype, [&](auto zero) {
    std::ranges::transform(elements, reinterpret_cast<decltype(zero)*>(result.data()), convert<decltype(zero), double>);
  });
  return result;
}

Numbers numbers(const HostArray& array) {
  Numbers all(array.shape().product());
  for (Index i = 0; i < std::ssize(all); ++i) all[i] = array.get<double>(i);
  return all;
}

Numbers normal_numbers(Index count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  Numbers all(count);
  for (double& number : all) number = normal(random);
  return all;
}

testing::Matcher<HostArray> holds(const Numbers& expected) {
  const auto is_expected = [expected](const Numbers& got) {
    return std::ranges::equal(got, expected, [](double a, double b) {
      return bits_as<uint64_t>(a) == bits_as<uint64_t>(b) || (is_nan(a) && is_nan(b));
    });
  };
  return testing::ResultOf(testing::PrintToString(expected), numbers, testing::Truly(is_expected));
}

void BackendTest::SetUp() {
  if (!machines().contains("cpu")) machines()["cpu"] = claim_machine(Communicator(MPI_COMM_WORLD), {Backend::cpu});
  if (GetParam() == "emulated") machines().try_emplace(GetParam(), Machine{emulated_gpu(), {.on_gpu = true}});
  if (machines().contains(GetParam())) return;
  if (survey_gpus().usable.empty()) {
    ASSERT_FALSE(environment("SLABFLOW_REQUIRE_GPU")) << survey_gpus().why_none;
    GTEST_SKIP() << survey_gpus().why_none;
  }
  machines()[GetParam()] = claim_machine(Communicator(MPI_COMM_WORLD), {Backend::cuda});
}

Device& BackendTest::device() { return *machines().at(GetParam()).device; }

Arrays BackendTest::run(const Arrays& inputs, const std::string& steps, const Limits& limits, const std::string& more) {
  const Communicator comm(limits.alone ? MPI_COMM_SELF : MPI_COMM_WORLD);
  const std::string output = comm.broadcast(fmt::format("{}slabflow-test-{}", testing::TempDir(), getpid()));
  std::string text = "inputs:\n";
  for (const auto& input : inputs) text += fmt::format("  {0}: {0}\n", input.first);
  text += "steps:\n";
  std::string saved;
  for (const std::string& line : split(steps, '\n')) {
    text += "  " + line + "\n";
    if (!line.empty() && line[0] != ' ' && line[0] != '_') saved += split(line, ':')[0] + ", ";
  }
  text += fmt::format("outputs:\n  {}: [{}{}]\n", output, saved, more);

  Arrays results;
  const MemoryFormats formats(inputs, results);
  const CheckedJob job(parse_job(text, "job.yaml"), Registry(plugin_folder()), formats);
  Machine machine = machines().at(limits.on_cpu ? "cpu" : GetParam());
  machine.resources.fuses = limits.fuses;
  machine.resources.ranks = comm.size();
  machine.resources.threads = limits.threads;
  // Where the count allows, pairs of ranks stand for nodes, so that boxes are not always given out in C order.
  machine.resources.ranks_per_node = comm.size() % 2 == 0 ? 2 : 1;
  machine.resources.host_bytes = machine.resources.device_bytes = limits.memory;
  if (limits.stop_seed == 0) run_job(job, comm, machine, {});
  if (limits.stop_seed != 0) run_with_stops(job, comm, machine, limits.stop_seed);
  comm.barrier();
  if (comm.rank() == 0) std::filesystem::remove(output);
  comm.barrier();
  return results;
}

void BackendTest::expect_plain_bits(const Arrays& inputs, const std::string& steps, const Limits& limits) {
  const Arrays plain = run(inputs, steps, {.alone = true, .fuses = false, .on_cpu = true});
  const Arrays tested = run(inputs, steps, limits);
  // After stops, only rank 0 is sure to have seen the end.
  for (const auto& [name, expected] : Communicator(MPI_COMM_WORLD).rank() == 0 ? plain : Arrays{}) {
    const HostArray& got = tested.at(name);
    ASSERT_EQ(got.shape(), expected.shape()) << name;
    const Numbers a = numbers(got);
    const Numbers b = numbers(expected);
    EXPECT_TRUE(got == expected) << name << " differs from element " << std::ranges::mismatch(a, b).in1 - a.begin()
                                 << " on";
  }
}

std::string BackendTest::failure(const Arrays& inputs, const std::string& step) {
  try {
    return "it gave " + testing::PrintToString(result(inputs, step));
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace slabflow::test

void slabflow::PrintTo(const HostArray& array, std::ostream* stream) {
  *stream << name_of(array.dtype()) << ' ' << describe(array.shape()) << ' '
          << testing::PrintToString(test::numbers(array));
}
