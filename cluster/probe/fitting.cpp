#include "cluster/probe/fitting.hpp"

#include "cluster/probe/machine_file.hpp"
#include "core/machine/limits.hpp"
#include "core/plan/prediction.hpp"

namespace slabflow::cluster {
namespace {

constexpr Index frame_bytes = Index{4} << 20;
constexpr Index endless = Index{1} << 20;

/// n frames of 4 MiB go through a step, whose result is called b.
std::string stream_job(const std::string& step, const char* formula = "random(1)", const char* result = "b") {
  return fmt::format(
      "inputs: {{a: {{formula: '{}', shape: [n, 1024, 1024], dtype: float32}}}}\nsteps: {{b: {}, c: max({})}}", formula,
      step, result);
}

/// n rounds, in which l is the Laplacian of the state u.
std::string loop_job(const std::string& shape, const std::string& next) {
  return fmt::format(
      "inputs: {{a: {{formula: random(1), shape: [{}]}}}}\n"
      "steps: {{b: {{op: iterate, state: {{u: a}}, steps: {{l: {{op: laplace, input: u}}}}, next: {{u: '{}'}}, times: "
      "n}}, "
      "c: max(b.u)}}",
      shape, next);
}

std::string repeated(const char* before, const char* after, int times) {
  std::string text = "a";
  for (int i = 0; i < times; ++i) text.insert(0, before).append(after);
  return "'" + text + "'";
}

class Fitter {
 public:
  Fitter(const Bench& bench, double seconds_each, const std::function<void(const std::string&)>& on_fitted)
      : bench_(bench),
        resources_(bench.machine().resources),
        seconds_each_(seconds_each),
        on_fitted_(on_fitted),
        model_(MachineModel::typical(resources_.on_gpu)) {}

  MachineModel run() {
    describe_machine();
    fit_overheads();
    fit_kernels();
    fit_network();
    fit_files();
    fit_scratch();
    return model_;
  }

 private:
  void describe_machine() {
    const Machine& machine = bench_.machine();
    const int on_node = static_cast<int>(ceil_div(resources_.ranks, machine.nodes));
    model_.hardware = fmt::format("{}{}{}", resources_.on_gpu ? machine.device->name() : "",
                                  resources_.on_gpu ? " and " : "", cpu_name());
    model_.cores = resources_.threads * on_node;
    model_.gpus = static_cast<int>(ceil_div(machine.gpus, machine.nodes));
    model_.host_bytes = resources_.rank_bytes * on_node;
    model_.device_bytes = resources_.on_gpu ? resources_.device_bytes * on_node / model_.gpus : 0;
    model_.device_messages = resources_.device_messages;
    model_.assumed.clear();
    model_.kernels.clear();
    model_.lone_thread = 1;
  }

  /// Grows `n` until the job takes long enough. Its first run compiles the kernels, and does not count.
  Bench::Outcome grown(const std::string& job, Index first, Index most, const Bench::Setup& setup = {},
                       double lengthening = 1) {
    const double wanted = seconds_each_ * lengthening;
    most = std::max(most, first);
    for (Index n = first;;) {
      if (resources_.on_gpu && n == first) bench_.run(job, n, setup);
      Bench::Outcome outcome = bench_.run(job, n, setup);
      // A larger job may have needed other kernels, or have waited for another user of the GPU.
      if (resources_.on_gpu && !setup.together && (outcome.report.seconds >= wanted / 2 || n == most)) {
        Bench::Outcome again = bench_.run(job, n, setup);
        if (again.report.seconds < outcome.report.seconds) outcome = std::move(again);
      }
      if (outcome.report.seconds >= wanted / 2 || n == most) return outcome;
      n = std::min(most,
                   convert<Index>(static_cast<double>(n) * std::clamp(wanted / outcome.report.seconds, 2.0, 30.0)));
    }
  }

  /// Bisects, since a prediction never falls when a rate rises.
  void fit(double& rate, const Bench::Outcome& outcome) const {
    double low = 1e-17;
    double high = 1;
    for (int step = 0; step < 30; ++step) {
      rate = std::sqrt(low * high);
      (predict(outcome.job->graph(), outcome.plan, model_).seconds < outcome.report.seconds ? low : high) = rate;
    }
  }

  void fit_time(const char* name, const Bench::Outcome& outcome) {
    double* rate = rate_named(model_, name);
    fit(*rate, outcome);
    on_fitted_(fmt::format("{:<18}{:10.1f} µs", name, *rate * 1e6));
  }

  void fit_speed(const char* name, const Bench::Outcome& outcome, double bytes) {
    double* rate = rate_named(model_, name);
    fit(*rate, outcome);
    // Where other costs explain all of the time, the speed is taken for four times that of the whole job.
    *rate = std::max(*rate, (outcome.report.seconds - model_.start) / bytes / 4);
    on_fitted_(fmt::format("{:<18}{:10.2f} GB/s", name, 1e-9 / *rate));
  }

  static double bytes_of_arrays(const Bench::Outcome& outcome) {
    const Graph& graph = outcome.job->graph();
    const Node& input = graph[graph.names[0].node];
    return static_cast<double>(input.domain.shape.product() * bytes_of(input.dtype) *
                               std::max<Index>(outcome.report.rounds, 1));
  }

  /// The frames that a rank may keep several copies of.
  Index frames_that_fit(int copies) const {
    return std::min<Index>((resources_.on_gpu ? resources_.device_bytes : resources_.host_bytes) / copies / frame_bytes,
                           1024);
  }

  void fit_overheads() {
    fit_time("start", grown(stream_job("a", "1"), 1, 1));
    const std::string tiny = "16, 128";
    if (resources_.on_gpu) fit_time("launch", grown(loop_job(tiny, "u / 2"), 64, endless, {.fuses = false}));
    fit_time("sweep", grown(loop_job(tiny, "mean(u) - u"), 64, endless));
    const Index frames = std::clamp<Index>(frames_that_fit(8), 1, resources_.on_gpu ? 256 : 8 * resources_.threads);
    const Bench::Outcome copies =
        grown(loop_job(fmt::format("{}, 1024, 1024", frames), "-u"), 8, endless, {.fuses = false}, 2);
    fit_speed("memory", copies, 2 * bytes_of_arrays(copies) / (resources_.on_gpu ? 1 : resources_.threads));
    if (!resources_.on_gpu) return;
    const Bench::Outcome crossing =
        grown(loop_job("64, 1024, 1024", "-u"), 4, endless, {.fuses = false, .device_bytes = 128 << 20});
    fit_speed("bus", crossing, 2 * bytes_of_arrays(crossing));
  }

  void fit_kernel(const std::string& name, const Bench::Outcome& outcome) {
    fit(model_.kernels[name].seconds, outcome);
    on_fitted_(fmt::format("{:<18}{:10.4f} ns", name, model_.kernels[name].seconds * 1e9));
  }

  /// The use of an operation that reads most for each element.
  static double most_taps(const Bench::Outcome& outcome, const std::string& name) {
    double taps = 1;
    for (const Node& node : outcome.job->graph().nodes) {
      if (node.invocation() != nullptr && node.invocation()->name == name) taps = std::max(taps, taps_of(node));
    }
    return taps;
  }

  /// With two jobs, whose windows or lines differ in size, it also finds how the time grows with that.
  void fit_operation(const std::string& name, const std::vector<std::string>& jobs, Index most, Index least = 1) {
    const Bench::Outcome small = grown(jobs[0], least, most);
    fit_kernel(name, small);
    if (jobs.size() == 1) return;
    MachineModel::Kernel& kernel = model_.kernels[name];
    const double first = kernel.seconds;
    const Bench::Outcome large = grown(jobs[1], least, most);
    fit(kernel.seconds, large);
    const double taps = most_taps(large, name);
    kernel.growth = std::clamp(std::log(kernel.seconds / first) / std::log(taps / most_taps(small, name)), 0.0, 2.0);
    kernel.seconds /= std::pow(taps, kernel.growth);
  }

  void fit_kernels() {
    const char* ramp = "index(2) + 1";
    fit_kernel("formula", grown(stream_job(repeated("(", " * 0.5 + a)", 24), ramp), 1, endless));
    fit_operation("max", {stream_job("a", ramp)}, endless);
    fit_kernel("exp", grown(stream_job(repeated("log(exp(-", ") + 1)", 4), ramp), 1, endless));
    fit_kernel("random", grown(stream_job("a"), 1, endless));
    fit_operation("sum", {stream_job("sum(a)", "random(1)", "a")}, endless);
    fit_operation("dot", {stream_job("{op: dot, input: [a, a]}", "random(1)", "a")}, endless);
    const Index rows = std::clamp<Index>(frames_that_fit(8), 1, resources_.on_gpu ? 128 : 4 * resources_.threads) * 256;
    const auto heat = [](const std::string& shape) { return loop_job(shape, "u + 0.1 * l"); };
    fit_operation("laplace", {heat(fmt::format("{}, 4096", rows)), heat(fmt::format("{}, 512, 512", rows / 64))},
                  endless, 16);
    const auto window = [](const char* op, const char* option, int small, int large) {
      const auto job = [&](int size) {
        return stream_job(fmt::format("{{op: {}, input: a, {}: [{}, {}, {}]}}", op, option,
                                      option == std::string("size") ? 1 : 0, size, size));
      };
      return std::vector{job(small), job(large)};
    };
    fit_operation("gaussian_filter", window("gaussian_filter", "sigma", 2, 8), endless);
    fit_operation("mean_filter", window("mean_filter", "size", 3, 15), endless);
    fit_operation("median_filter", window("median_filter", "size", 5, 9), endless);
    const Index fitting = frames_that_fit(12);
    fit_operation("median", {stream_job("{op: median, input: a, axes: [1]}")}, fitting);
    fit_operation("sort", {stream_job("{op: sort, input: a, axis: 1}")}, fitting);
    fit_operation("argsort", {stream_job("{op: argsort, input: a, axis: 1}")}, fitting);
    fit_operation("tomo._shuffle",
                  {"inputs: {a: {formula: random(1), shape: [1024, n, 1024]}}\n"
                   "steps: {b: {op: tomo.remove_stripes, input: a}, c: max(b)}"},
                  fitting);
    fit_operation("_transform_lines", {stream_job("{op: rfft, input: a, axes: [1, 2]}", "random(1)", "real(b)")},
                  fitting);
    fit_operation("label", {stream_job("{op: label, input: a > 0.9}", "random(1)", "b.labels")}, fitting);
    const auto scan = [](int edge) {
      return fmt::format(
          "inputs: {{a: {{formula: random(1), shape: [{0}, 8 * n, {0}]}}, angles: {{formula: index() * 180 / {0}, "
          "shape: [{0}]}}}}\n"
          "steps: {{b: {{op: tomo.fbp, input: a, angles: angles}}, c: max(b)}}",
          edge);
    };
    const std::string weights =
        fmt::format("{{op: convolve, input: a, method: fft, weights: [{}]}}", fmt::join(std::vector(301, 1), ", "));
    fit_operation("_correlate_tiles", {stream_job(weights)}, fitting);
    const int edge = resources_.on_gpu ? 1024 : 192;
    fit_operation("tomo._backproject", {scan(edge), scan(2 * edge)}, std::max<Index>(fitting / 32, 1));
  }

  void fit_network() {
    if (bench_.machine().nodes == 1) model_.assumed = {"message", "collective", "network"};
    if (resources_.ranks == 1) return;
    const Bench::Setup together{.together = true, .fuses = false};
    fit_time("message", grown(loop_job("16 * ranks, 16", "u + l / 8"), 64, endless, together));
    fit_time("collective", grown(loop_job("16 * ranks, 16", "mean(u) - u"), 64, endless, together));
    const Bench::Outcome rolling = grown(
        "inputs: {a: {formula: random(1), shape: [4 * ranks, 1024, 1024]}}\n"
        "steps: {b: {op: iterate, state: {u: a}, steps: {r: {op: flip, input: u, axes: [0]}}, next: {u: r}, times: n}, "
        "c: max(b.u)}",
        2, endless, together);
    fit_speed("network", rolling, bytes_of_arrays(rolling) / resources_.ranks);
  }

  void fit_files() {
    const Bench::Setup together{.together = true};
    const auto writing = [](const char* options) {
      return fmt::format(
          "inputs: {{a: {{formula: 1000 + 30 * random(1) * random(2), shape: [n * ranks, 1024, 2048], dtype: "
          "uint16}}}}\n"
          "outputs:\n  ${{folder}}/a.h5: {{save: a, {}}}",
          options);
    };
    const std::string reading = "inputs:\n  a: ${folder}/a.h5:/a\nsteps: {c: max(a)}";
    const Index most = std::min(free_bytes() / 4 / resources_.ranks, resources_.rank_bytes / 4) / frame_bytes;
    const double threads = static_cast<double>(resources_.ranks) * resources_.threads;
    model_.read = model_.write = 0;
    const Bench::Outcome written = grown(writing("write: auto"), 1, most, together, 4);
    const double bytes = bytes_of_arrays(written);
    bench_.run(reading, 0, together);
    fit_speed("copy", bench_.run(reading, 0, together), bytes / threads);
    bench_.forget_files();
    const Bench::Outcome cold = bench_.run(reading, 0, together);
    const Bench::Outcome outcome = grown(writing("compression: gzip, level: 4"), 1, most, together, 4);
    // On a GPU, setting up the lanes would take much of so short a job.
    const Bench::Setup on_cpu{.together = true, .on_cpu = true};
    bench_.run(reading, 0, on_cpu);
    fit_speed("decode", bench_.run(reading, 0, on_cpu), bytes_of_arrays(outcome) / threads);
    if (resources_.threads > 1) {
      const std::string some = "inputs:\n  a: {file: '${folder}/a.h5:/a', select: ':${n}'}\nsteps: {c: max(a)}";
      const Bench::Setup lone{.together = true, .on_cpu = true, .threads = 1};
      fit(model_.lone_thread, grown(some, 1, static_cast<Index>(bytes_of_arrays(outcome)) / frame_bytes, lone));
      on_fitted_(fmt::format("{:<18}{:10.2f}", "lone_thread", std::min(model_.lone_thread, 1.0)));
    }
    fit_speed("encode", outcome, bytes_of_arrays(outcome) / threads);
    fit_speed("read", cold, bytes);
    fit_speed("write", written, bytes);
    bench_.remove_files();
  }

  /// The state of a loop of one round goes to scratch twice.
  void fit_scratch() {
    const std::string job =
        "inputs: {a: {formula: index(2), shape: [n, 1024, 1024], dtype: float32}}\n"
        "steps: {b: {op: iterate, state: {u: a}, next: {u: -u}, times: 1}, c: max(b.u)}";
    const Index most = std::min(resources_.rank_bytes / 32, free_bytes() / 4 / resources_.ranks) / frame_bytes;
    const Bench::Outcome outcome = grown(job, 16, most, {.on_cpu = true, .host_bytes = 48 << 20});
    fit_speed("spill", outcome, 2 * bytes_of_arrays(outcome));
  }

  Index free_bytes() const {
    return bench_.comm().all_reduce(bench_.comm().rank() == 0 ? free_bytes_in(bench_.folder()) : 0, Combine::max);
  }

  const Bench& bench_;
  const Resources& resources_;
  double seconds_each_;
  const std::function<void(const std::string&)>& on_fitted_;
  MachineModel model_;
};

}  // namespace

MachineModel fit_machine(const Bench& bench, double seconds_each,
                         const std::function<void(const std::string&)>& on_fitted) {
  return Fitter(bench, seconds_each, on_fitted).run();
}

}  // namespace slabflow::cluster
