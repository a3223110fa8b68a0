#include <CLI/CLI.hpp>
#include <thread>

#include "cli/commands.hpp"
#include "cli/mpi_session.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"

namespace slabflow::cli {
namespace {

void add_job_options(CLI::App& command, JobArguments& job) {
  command.add_option("job", job.file, "The job file")->required();
  command.add_option("--set", job.settings, "Overrides a param")->type_name("NAME=VALUE")->allow_extra_args(false);
  command.add_option("--backend", job.backend, "Where kernels run")->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  command.add_option("--memory", job.memory, "Bounds a rank's buffers, on host and device each: 256M, 8G")
      ->type_name("SIZE");
  command.add_option("--threads", job.threads, "Threads of each rank")->check(CLI::Range(1, 4096));
  command.add_flag("--force", job.force, "Lets outputs replace existing files");
  command.add_flag("--json", job.json, "Prints one JSON object");
}

/// Under a launcher every rank meets the same mistake. The first reports it, and the others give it the time to.
int report_once(const std::string& message, int status) {
  if (launcher_rank().value_or(0) == 0) {
    fmt::print(stderr, "{}\n", message);
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  return status;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs pipelines over large arrays, split across MPI ranks and GPUs.", "slabflow");
  app.set_version_flag("--version", std::string("slabflow ") + version);
  app.require_subcommand(0, 1);

  JobArguments job;
  RunArguments run_arguments;
  CLI::App& run_command = *app.add_subcommand("run", "Runs a job, alone or under mpirun or srun");
  add_job_options(run_command, job);
  run_command.add_option("--scratch", run_arguments.scratch, "Where arrays go that fit no memory")->type_name("DIR");
  run_command.add_flag("--quiet", run_arguments.quiet, "Prints only results, warnings and errors");

  int ranks = 1;
  CLI::App& check_command = *app.add_subcommand("check", "Validates a job and prints its plan, reading no array data");
  add_job_options(check_command, job);
  check_command.add_option("--ranks", ranks, "Plans for this many ranks")->check(CLI::Range(1, 1 << 20));

  std::string file;
  CLI::App& inspect_command = *app.add_subcommand("inspect", "Lists the arrays in a file");
  inspect_command.add_option("file", file, "An HDF5, TIFF, .npy or text file, or any input as a job names it")
      ->required();
  inspect_command.add_flag("--json", job.json, "Prints one JSON object");

  std::string operation;
  bool markdown = false;
  CLI::App& ops_command = *app.add_subcommand("ops", "Lists operations, or documents one");
  ops_command.add_option("op", operation, "The operation");
  ops_command.add_flag("--markdown", markdown, "Prints the reference page of all operations");

  const CLI::App& info_command = *app.add_subcommand("info", "Shows the version, libraries, GPUs and plugins");

  if (argc > 1 && argv[1][0] != '-') {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, argv[1]) == 0) throw UserError(unknown_name("command", argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    refuse({}, "{}; see slabflow {}--help", error.what(),
           argc > 1 && argv[1][0] != '-' ? std::string(argv[1]) + " " : "");
  }
  if (run_command) return run(job, run_arguments);
  if (check_command) return check(job, ranks);
  if (inspect_command) return inspect(file, job.json);
  if (ops_command) return ops(operation, markdown);
  if (info_command) return info();
  return report_once(app.help(), mistake);
}

}  // namespace

MachineOptions JobArguments::machine_options() const {
  MachineOptions options{backend == "auto" ? Backend::automatic : (backend == "cuda" ? Backend::cuda : Backend::cpu)};
  if (memory) options.memory = at_location({"--memory"}, [&] { return parse_bytes(*memory); });
  options.threads = threads;
  return options;
}

std::filesystem::path built_in_plugins() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/slabflow/plugins";
}

}  // namespace slabflow::cli

int main(int argc, char** argv) {
  using namespace slabflow::cli;
  try {
    const int status = dispatch(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) slabflow::fail("cannot write to standard output");
    return status;
  } catch (const slabflow::UserError& error) {
    return report_once(error.what(), mistake);
  } catch (const std::exception& error) {
    return report_once(error.what(), failed);
  }
}
