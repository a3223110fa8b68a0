#include "cluster/probe/checks.hpp"

namespace slabflow::cluster {
namespace {

/// Its rows have an odd length, so that ranks write parts of the same pages.
constexpr const char* noise = "inputs: {a: {formula: random(1), shape: [n, 301, 257]}}\n";
constexpr const char* fingerprint = "  weight: {op: dot, input: [b, random(2) + 0 * b]}\n";

void require_same(const Bench& bench, const Report& expected, const Report& found, const char* otherwise) {
  bench.comm().together([&] {
    if (expected.scalars != found.scalars) fail("{}", otherwise);
  });
}

/// Enough for every rank to have a part.
Index frames_for(const Bench& bench) { return std::clamp(bench.comm().size(), 16, 256); }

void compare_with_one_rank(const Bench& bench, const std::string& steps) {
  const std::string job = fmt::format("{}steps:\n{}{}", noise, steps, fingerprint);
  require_same(bench, bench.run(job, frames_for(bench), {}).report,
               bench.run(job, frames_for(bench), {.together = true}).report,
               "the ranks together give other bits than one");
}

void launch_from_the_device(const Bench& bench) {
  const std::string job = std::string(noise) + R"(steps:
  mesh: {op: refine, input: "floor((index(1) + index(2)) / 40) + 0.1 * a", tolerance: 0.5}
  peaks: {op: find_peaks, input: a, threshold: 0.99}
  sums: sum(mesh.value) + sum(peaks.value)
)";
  require_same(bench, bench.run(job, 16, {.on_cpu = true}).report, bench.run(job, 16, {}).report,
               "the GPU finds other leaves or peaks than the CPU");
}

/// Each rank reads all that the ranks have written.
void write_and_read(const Bench& bench, const std::string& file, const std::string& options) {
  const std::string steps = fmt::format("steps:\n  b: a\n{}", fingerprint);
  const Report written =
      bench
          .run(fmt::format("{}{}outputs:\n  ${{folder}}/{}: {{save: a, {}}}", noise, steps, file, options),
               frames_for(bench), {.together = true})
          .report;
  bench.forget_files();
  require_same(bench, written, bench.run(fmt::format("inputs:\n  a: ${{folder}}/{}\n{}", file, steps), 0, {}).report,
               "the file does not hold what was written");
  bench.remove_files();
}

}  // namespace

std::vector<SiteCheck> site_checks(const Bench& bench) {
  const Resources& resources = bench.machine().resources;
  const std::string if_alone = resources.ranks > 1 ? "" : "there is one rank";
  const std::string if_on_cpu = resources.on_gpu ? "" : "the back end is the CPU";
  const std::string if_through_host =
      resources.device_messages ? "" : "MPI does not carry the GPU's memory, so halos go through the host";
  const auto writing = [&](const char* file, const char* options) {
    return [=, &bench] { write_and_read(bench, file, options); };
  };
  return {
      {"halos from GPU to GPU", "set SLABFLOW_CUDA_AWARE=0",
       !if_on_cpu.empty() ? if_on_cpu : (if_alone.empty() ? if_through_host : if_alone),
       [&] {
         compare_with_one_rank(
             bench,
             R"(  heat: {op: iterate, state: {u: a}, steps: {l: {op: laplace, input: u, mode: wrap}}, next: {u: u + l / 8}, times: 20}
  b: heat.u
)");
       }},
      {"launches from the device", "run jobs with refine or find_peaks with --backend cpu", if_on_cpu,
       [&] { launch_from_the_device(bench); }},
      {"the same bits as one rank",
       resources.device_messages ? "set SLABFLOW_CUDA_AWARE=0"
                                 : "take nodes of one kind with --constraint, or use one node",
       if_alone,
       [&] {
         compare_with_one_rank(bench, R"(  smooth: {op: gaussian_filter, input: exp(a), sigma: 1.5}
  objects: {op: label, input: smooth > mean(smooth) + std(smooth)}
  waves: {op: rfft, input: smooth}
  b: {op: cumsum, input: abs(waves), axis: 0}
)");
       }},
      {"writing directly", "give outputs 'write: mpi-io'", "", writing("direct.h5", "write: direct")},
      {"writing through MPI-IO", "give outputs 'write: direct', or try OMPI_MCA_io=^ompio", if_alone,
       writing("collective.h5", "write: mpi-io")},
      {"writing compressed chunks", "save to .zarr, or leave 'compression' out", "",
       writing("chunks.h5", "compression: gzip")},
      {"writing a Zarr store", "save to .h5", "", writing("store.zarr", "compression: gzip")},
  };
}

}  // namespace slabflow::cluster
