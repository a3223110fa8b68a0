// Runs jobs over arrays in memory, on all ranks of the test and on each back end.
#pragma once

#include <gmock/gmock.h>

#include <random>

#include "core/session/run.hpp"
#include "tests/support/memory_formats.hpp"

namespace slabflow::test {

using Numbers = std::vector<double>;

template <class T>
HostArray array(const Coords& shape, const std::vector<T>& elements) {
  HostArray result(dtype_of<T>, shape);
  std::ranges::copy(elements, reinterpret_cast<T*>(result.data()));
  return result;
}

template <class T>
HostArray array(const std::vector<T>& elements) {
  return array({std::ssize(elements)}, elements);
}

HostArray array_of_type(DType dtype, const Coords& shape, const Numbers& elements);
Numbers numbers(const HostArray& array);
Numbers normal_numbers(Index count, unsigned seed);

/// The exact elements, where NaN equals NaN but -0 does not equal 0.
testing::Matcher<HostArray> holds(const Numbers& expected);

struct Limits {
  Index memory = Index{1} << 30;
  int threads = 1;
  bool alone = false;  ///< each rank runs the whole job for itself
  /// If not 0, the run is stopped again and again after a random number of blocks, and goes on with other limits.
  unsigned stop_seed = 0;
  bool fuses = true;
  bool on_cpu = false;  ///< whatever the test's back end is
};

class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  /// Skips where there is no GPU, or fails if SLABFLOW_REQUIRE_GPU is set.
  void SetUp() override;

  static Device& device();

  /// `steps` are lines of YAML. It gives the results of every step whose name has no leading `_`, and what `more`
  /// names.
  static Arrays run(const Arrays& inputs, const std::string& steps, const Limits& limits = {},
                    const std::string& more = "");
  /// The result of a single step.
  static HostArray result(const Arrays& inputs, const std::string& step, const Limits& limits = {}) {
    return run(inputs, "it: " + step, limits).at("it");
  }
  /// Expects the bits that one rank gives on the CPU, with nothing fused.
  static void expect_plain_bits(const Arrays& inputs, const std::string& steps, const Limits& limits = {});
  /// The message of a job that is refused or fails.
  static std::string failure(const Arrays& inputs, const std::string& step);
};

#define SLABFLOW_ON_BOTH_BACKENDS(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "cuda"), [](const auto& each) { return each.param; })

#define SLABFLOW_ALSO_EMULATED(Suite)                                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "cuda", "emulated"), \
                           [](const auto& each) { return each.param; })

/// Devices are shared by all tests, and must go before MPI does.
void release_machines();

}  // namespace slabflow::test

namespace slabflow {

void PrintTo(const HostArray& array, std::ostream* stream);  // NOLINT(readability-identifier-naming): GoogleTest's name

}  // namespace slabflow
