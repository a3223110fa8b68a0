#include "cluster/slurm/script.hpp"

namespace slabflow::cluster {
namespace {

/// sbatch has its own rules for quotes.
std::string directive(const Words& words) {
  std::string line = "#SBATCH";
  for (const std::string& word : words) {
    const bool is_plain = word.find_first_of(" \"'\\#") == std::string::npos;
    line += is_plain ? " " : " \"";
    for (const char c : word) line += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    line += is_plain ? "" : "\"";
  }
  return line + '\n';
}

Script opening(const Batch& batch, const char* log_name, const Words& more) {
  const Allocation& allocation = batch.allocation;
  Words options{"--job-name=" + batch.name, fmt::format("--nodes={}", allocation.nodes),
                fmt::format("--ntasks-per-node={}", allocation.ranks_per_node)};
  if (allocation.gpus_per_node > 0)
    options.push_back(fmt::format("--gpus-per-node={}{}{}", allocation.gpu_type, allocation.gpu_type.empty() ? "" : ":",
                                  allocation.gpus_per_node));
  if (allocation.cpus_per_rank > 0) options.push_back(fmt::format("--cpus-per-task={}", allocation.cpus_per_rank));
  if (!allocation.time.empty()) options.push_back("--time=" + allocation.time);
  options.push_back("--output=" + (batch.log_folder / (batch.name + log_name)).string());
  options.insert(options.end(), more.begin(), more.end());

  std::string script = "#!/bin/bash\n";
  for (const std::string& option : options) script += directive({option});
  for (const Words& option : allocation.options) {
    script += directive(option);
    options.insert(options.end(), option.begin(), option.end());
  }
  script += "\nset -e\n";
  for (const std::string& line : allocation.setup) script += line + '\n';
  return {script + "cd " + shell_quoted(std::filesystem::current_path()) + '\n', options};
}

constexpr const char* requeueing = R"(step=$!
trap 'kill -USR1 "$step"' USR1
set +e
while kill -0 "$step" 2>/dev/null; do wait "$step"; done
wait "$step"
status=$?

# 75 means a checkpoint. After scancel this shell has been ended, or the job is no longer running.
if ((status == 75 && restarts < {})) && [[ $(squeue --noheader --format=%T --jobs="$id") == RUNNING ]]; then
  echo "slabflow: requeueing, to go on from the checkpoint" >&2
  scontrol requeue "$id"
fi
exit "$status"
)";

}  // namespace

Script run_script(const Batch& batch, bool force, const ArrayPart* array) {
  Words options{fmt::format("--signal=USR1@{}", batch.allocation.stop_before), "--requeue", "--open-mode=append"};
  if (array != nullptr)
    options.push_back(fmt::format("--array=0-{}{}", array->values.size() - 1,
                                  array->throttle > 0 ? fmt::format("%{}", array->throttle) : ""));
  Script whole = opening(batch, array != nullptr ? "-%A_%a.log" : "-%j.log", options);
  std::string& script = whole.text;
  script += array != nullptr ? "id=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\n" : "id=$SLURM_JOB_ID\n";
  script += "restarts=${SLURM_RESTART_COUNT:-0}\n";

  Words launcher = batch.allocation.srun();
  launcher.insert(launcher.end(), batch.allocation.wrapper.begin(), batch.allocation.wrapper.end());
  std::string command = shell_line(launcher) + " \\\n  " + shell_line(batch.command);
  if (array != nullptr) {
    script += "files=(\n";
    for (const std::string& value : array->values) script += "  " + shell_quoted(value) + '\n';
    script += ")\necho \"slabflow: task $id is for ${files[SLURM_ARRAY_TASK_ID]}\" >&2\n";
    command += fmt::format(" --set {}=\"${{files[SLURM_ARRAY_TASK_ID]}}\"", array->param);
  }
  if (force) script += "start=(--force)\n((restarts == 0)) || start+=(--resume)\n";
  script += '\n' + command + (force ? " \"${start[@]}\" &\n" : " --resume &\n") +
            fmt::format(requeueing, batch.allocation.requeues);
  return whole;
}

Script study_script(const Batch& batch) {
  Script script = opening(batch, "-%j.log", {});
  script.text += shell_line(batch.command) + '\n';
  return script;
}

std::string plain_name(const std::filesystem::path& job_file) {
  constexpr size_t longest_name = 64;
  std::string name = job_file.stem().string().substr(0, longest_name);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return name;
}

}  // namespace slabflow::cluster
