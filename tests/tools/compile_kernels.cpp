// Takes a job through the GPU's code paths with no GPU: each run-time kernel is compiled, and none is run.
// Usage: compile_kernels JOB CAPABILITY. It prints how many launches there were, names on standard error those that
// were not compiled ahead, and ends as the job does.
#include <set>
#include "core/device/compiler.hpp"
#include "core/device/cpu.hpp"
#include "core/session/run.hpp"
#include "io/formats.hpp"
#include "tests/support/plugins.hpp"

namespace slabflow::test {
namespace {

struct CompilingDevice : Device {
  struct CompilingQueue : CpuQueue {
    CompilingQueue(Meter& meter, CompilingDevice& owner) : CpuQueue(meter), device(owner) {}
    void launch(const slabflow_launch& launch) override {
      compile_cached(launch, device.target, default_cache_folder());
      ++device.launches;
      if (!device.foreseen.contains(launch.program)) std::fprintf(stderr, "not compiled ahead: %s\n", launch.entry);
    }
    /// The kernels of a graph are compiled too, and then the host runs its rounds.
    std::function<void()> record(const std::function<void()>& enqueue) override {
      enqueue();
      return {};
    }
    CompilingDevice& device;
  };

  bool is_gpu() const override { return true; }
  std::string name() const override { return "compiler"; }
  int multiprocessors() const override { return 132; }
  int capability() const override { return target; }
  std::unique_ptr<Queue> make_queue(Meter& meter, bool /*urgent*/) override {
    return std::make_unique<CompilingQueue>(meter, *this);
  }

  void compile_ahead(const slabflow_launch& launch) override { foreseen.insert(launch.program); }

  std::set<std::string> foreseen;
  int target = 0;
  std::atomic<int> launches = 0;
};

void compile_job(const std::string& file, const std::shared_ptr<CompilingDevice>& device) {
  constexpr Index memory = Index{4} << 30;
  const FileFormats formats;
  const CheckedJob job(parse_job(read_job_text(file), file), Registry(plugin_folder()), formats);
  run_job(job, Communicator(MPI_COMM_WORLD), {device, {1, 1, true, memory, memory}}, {.force = true});
}

}  // namespace
}  // namespace slabflow::test

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  MPI_Init(nullptr, nullptr);
  const auto device = std::make_shared<slabflow::test::CompilingDevice>();
  device->target = std::atoi(argv[2]);
  int status = 0;
  try {
    slabflow::test::compile_job(argv[1], device);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  std::printf("%d\n", device->launches.load());
  MPI_Finalize();
  return status;
}
