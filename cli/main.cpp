#include <poll.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <thread>

#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cli/mpi_session.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"

namespace slabflow::cli {
namespace {

constexpr const char* json_help = "Prints one JSON object";
constexpr const char* force_help = "Lets outputs replace existing files";
constexpr const char* dry_run_help = "Prints the batch script, and submits nothing";

/// Each `add_` declares a command, and sets what to do if it is the one given.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("slabflow ") + version);
    app_.require_subcommand(0, 1);
    add_run();
    add_check();
    add_submit();
    add_scale();
    add_probe();
    add_scratch(add_with_job("verify", "Runs a job whole and split in several ways, and compares the bits",
                             [this] { return verify(job_); }));
    add_queries();
  }

  int dispatch(int argc, char** argv) {
    const std::string name = argc > 1 && argv[1][0] != '-' ? argv[1] : "";
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (!name.empty() && std::ranges::count(names, name) == 0) throw UserError(unknown_name("command", name, names));
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      refuse({}, "{}; see slabflow {}--help", error.what(), name.empty() ? "" : name + " ");
    }
    if (!action_) throw UserError(app_.help());
    return action_();
  }

 private:
  CLI::App& add(const char* name, const char* help, const std::function<int()>& action) {
    return *app_.add_subcommand(name, help)->callback([this, action] { action_ = action; });
  }

  CLI::App& add_with_job(const char* name, const char* help, const std::function<int()>& action) {
    CLI::App& command = add(name, help, action);
    command.add_option("job", job_.file, "The job file")->required();
    command.add_option("--set", job_.settings, "Overrides a param")->type_name("NAME=VALUE")->allow_extra_args(false);
    add_resources(command);
    return command;
  }

  void add_machine(CLI::App& command) {
    command.add_option("--machine", job_.machine, "Predicts times from a file of slabflow probe, or for h100 or xeon")
        ->type_name("FILE");
  }

  void add_resources(CLI::App& command) {
    command.add_option("--backend", job_.backend, "Where kernels run")->check(CLI::IsMember(backend_names));
    command.add_option("--memory", job_.memory, "Bounds a rank's buffers, on host and device each: 256M, 8G")
        ->type_name("SIZE");
    command.add_option("--threads", job_.threads, "Threads of each rank")->check(CLI::Range(1, most_threads));
  }

  void add_scratch(CLI::App& command) {
    command.add_option("--scratch", job_.scratch, "Where arrays go that fit no memory")->type_name("DIR");
  }

  void add_running_options(CLI::App& command) {
    add_scratch(command);
    command.add_flag("--force", job_.force, force_help);
    command
        .add_option("--checkpoint-every", job_.checkpoint_seconds,
                    "Time between checkpoints; 0 takes one only on a signal")
        ->type_name("SECONDS")
        ->check(CLI::NonNegativeNumber);
  }

  void add_run() {
    CLI::App& command =
        add_with_job("run", "Runs a job, alone or under mpirun or srun", [this] { return run(job_, run_); });
    add_running_options(command);
    command.add_flag("--resume", run_.resume, "Goes on from the checkpoint, if there is one");
    CLI::Option* folder =
        command
            .add_option("--output-dir", run_.output_folder, "Puts all outputs in this folder, under their own names")
            ->type_name("DIR");
    command.add_option("--sweep", run_.sweeps, "Runs each value of a param, or each combination of several sweeps")
        ->type_name("NAME=A,B,C")
        ->allow_extra_args(false)
        ->needs(folder);
    command.add_option("--preview", run_.preview, "Only draws this part of a step, in STEP.preview.png")
        ->type_name("STEP[100]")
        ->excludes("--resume");
    command.add_flag("--json", job_.json, json_help);
    command.add_flag("--quiet", run_.quiet, "Prints only results, warnings and errors");
  }

  void add_check() {
    CLI::App& command = add_with_job("check", "Validates a job and prints its plan, reading no array data",
                                     [this] { return check(job_, ranks_, explains_); });
    command.add_option("--ranks", ranks_, "Plans for this many ranks")->check(CLI::Range(1, 1 << 20));
    add_machine(command);
    command.add_flag("--explain", explains_, "Also tells what each pass moves, and why it ends where it does");
    command.add_flag("--force", job_.force, force_help);
    command.add_flag("--json", job_.json, json_help);
  }

  void add_submit() {
    CLI::App& command =
        add_with_job("submit", "Checks a job and submits it to Slurm", [this] { return submit(job_, submit_); });
    add_running_options(command);
    add_machine(command);
    command.add_flag("--dry-run", submit_.dry_run, dry_run_help);
    CLI::Option* array =
        command.add_option("--array", submit_.array, "Runs a task for each file or value that is not done yet")
            ->type_name("PARAM=GLOB|A,B,C");
    command.add_option("--throttle", submit_.throttle, "The most tasks that run at once")
        ->check(CLI::Range(1, 1 << 20))
        ->needs(array);
  }

  void add_scale() {
    CLI::App& command =
        add_with_job("scale", "Measures a job at several numbers of ranks", [this] { return scale(job_, scale_); });
    add_scratch(command);
    command.add_option("--ranks", scale_.ranks, "Such as 1,2,4")
        ->required()
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::Range(1, 1 << 20));
    command.add_option("--weak", scale_.weak, "Grows this param with the ranks; n^3 grows n so that its cube does")
        ->type_name("PARAM[^POWER]");
    add_machine(command);
    CLI::Option* points = command.add_option("--points-folder", scale_.points_folder)->group("");
    command.add_option("--only", scale_.only)->needs(points)->group("");
    command.add_option("--repeat", scale_.repeat, "Runs at each point")
        ->capture_default_str()
        ->check(CLI::Range(1, 1000));
    command.add_option("--out", scale_.out, "For the table, CSV, JSON and plot")
        ->capture_default_str()
        ->type_name("DIR");
    CLI::Option* as_job = command.add_flag("--submit", scale_.submit, "Runs each point as a Slurm job of its own");
    command.add_flag("--dry-run", scale_.dry_run, dry_run_help)->needs(as_job);
    command.add_flag("--json", job_.json, json_help);
  }

  void add_probe() {
    CLI::App& command = add("probe", "Tries and measures this machine, alone or under mpirun or srun",
                            [this] { return probe(job_, probe_); });
    command.add_option("folder", probe_.folder, "On the file system that jobs will write to")->capture_default_str();
    command.add_option("--out", probe_.out, "The machine file")->capture_default_str()->type_name("FILE");
    command.add_option("--seconds", probe_.seconds, "About how long to measure")
        ->capture_default_str()
        ->check(CLI::Range(1, 3600));
    command.add_flag("--force", job_.force, "Lets the machine file replace another");
    add_resources(command);
  }

  void add_queries() {
    CLI::App& inspecting =
        add("inspect", "Lists the arrays in a file", [this] { return inspect(subject_, job_.json); });
    inspecting.add_option("file", subject_, "A file in any format that slabflow reads, or an input as a job names it")
        ->required();
    inspecting.add_flag("--json", job_.json, json_help);

    CLI::App& listing = add("ops", "Lists operations, or documents one", [this] { return ops(subject_, ops_); });
    listing.add_option("op", subject_, "The operation");
    listing.add_option("--plugin", ops_.plugins, "Also loads this plugin")->type_name("FILE")->allow_extra_args(false);
    listing.add_flag("--markdown", ops_.markdown, "Prints the reference page of all operations");
    listing.add_flag("--schema", ops_.schema, "Prints a JSON Schema of job files, for editors");

    add("info", "Shows the version, libraries, GPUs and plugins; under a launcher, also where each rank is", info);
  }

  CLI::App app_{"Runs pipelines over large arrays, split across MPI ranks and GPUs.", "slabflow"};
  std::function<int()> action_;
  JobArguments job_;
  RunArguments run_;
  SubmitArguments submit_;
  ScaleArguments scale_;
  ProbeArguments probe_;
  std::string subject_;
  int ranks_ = 1;
  bool explains_ = false;
  OpsArguments ops_;
};

/// Whether standard output is a pipe to a program, such as head, that has read all it wants.
bool reader_has_left() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 0) == 1 && (output.revents & POLLERR) != 0;
}

/// Under a launcher every rank meets the same mistake. The first reports it, and the others give it the time to.
int report_once(const std::string& message, int status) {
  if (launcher_rank().value_or(0) == 0) {
    say("{}\n", message);
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  return status;
}

}  // namespace
}  // namespace slabflow::cli

int main(int argc, char** argv) {
  using namespace slabflow::cli;
  try {
    const int status = CommandLine().dispatch(argc, argv);
    if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && !reader_has_left())
      slabflow::fail("cannot write to standard output");
    return status;
  } catch (const slabflow::UserError& error) {
    return report_once(error.what(), mistake);
  } catch (const std::exception& error) {
    return report_once(error.what(), failed);
  }
}
