#include "cluster/slurm/allocation.hpp"

#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

constexpr Index ample_bytes = Index{16} << 30;

/// A value may be the name of a param.
const std::string& text_of(const Job& job, const Tree& tree) {
  const Tree* param = job.params.find(tree.as_text("a whole number"));
  return (param != nullptr ? param : &tree)->text;
}

/// Reads a number of the job's `slurm` section, which begins after the first `skipped` characters of its text.
int read_count(const Job& job, const char* key, int least, int otherwise, size_t skipped = 0) {
  constexpr int most = 1 << 15;
  const Tree* tree = job.slurm.find(key);
  if (tree == nullptr) return otherwise;
  const std::optional<HostArray> number = parse_number(text_of(job, *tree).substr(skipped));
  if (!number || !number->fits(SLABFLOW_INT32) || number->get<int>() < least || number->get<int>() > most)
    refuse(tree->where, "'{}' must be a whole number from {} to {}, not '{}'", key, least, most, tree->text);
  return number->get<int>();
}

const std::string& one_line(const Tree& tree) {
  const std::string& text = tree.as_text("text");
  if (text.empty() || std::ranges::any_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; }))
    refuse(tree.where, "this must be one line of text");
  return text;
}

/// Minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S. It is 0 for no limit.
Index seconds_in(const Tree& time) {
  if (lower_case(one_line(time)) == "unlimited" || lower_case(time.text) == "infinite") return 0;
  const size_t dash = time.text.find('-');
  std::vector<std::string> parts = split(time.text.substr(dash + 1), ':');
  if (dash == std::string::npos && parts.size() < 3) parts.insert(parts.begin(), "0");
  parts.insert(parts.begin(), dash == std::string::npos ? "0" : time.text.substr(0, dash));
  constexpr std::array units{86'400, 3600, 60, 1};
  Index seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i >= units.size() || parts[i].empty() || parts[i].size() > 8 ||
        parts[i].find_first_not_of("0123456789") != std::string::npos)
      refuse(time.where, "'{}' is not a time for Slurm; write HH:MM:SS, or D-HH:MM:SS", time.text);
    seconds += Index{std::stoi(parts[i])} * units.at(i);
  }
  return seconds;
}

/// `-C h100` is two words, and `--comment=a b` is one.
Words option_words(const Tree& tree) {
  const std::string text(trimmed(one_line(tree)));
  if (!text.starts_with('-'))
    refuse(tree.where, "an option for sbatch or srun begins with a dash, as --constraint=h100 does");
  const size_t space = text.find(' ');
  if (space == std::string::npos || text.find('=') < space) return {text};
  return {text.substr(0, space), std::string(trimmed(text.substr(space)))};
}

std::vector<const Tree*> items_of(const Tree* tree) {
  return tree == nullptr || tree->kind == Tree::Kind::empty ? std::vector<const Tree*>{} : tree->as_list();
}

/// What stands before the colon in `a100:4`.
std::string gpu_type_in(const Job& job) {
  const Tree* gpus = job.slurm.find("gpus_per_node");
  const size_t colon = gpus != nullptr ? text_of(job, *gpus).rfind(':') : std::string::npos;
  if (colon == std::string::npos) return {};
  std::string type = text_of(job, *gpus).substr(0, colon);
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (type.empty() || !std::ranges::all_of(type, is_plain))
    refuse(gpus->where, "'gpus_per_node' is a number, or a type and a number as in a100:4, but not '{}'", gpus->text);
  return type;
}

/// A list has a word in each item, and a single text is cut at its spaces.
Words wrapper_in(const Tree* tree) {
  Words words;
  for (const Tree* item : items_of(tree)) words.push_back(one_line(*item));
  if (words.empty() || tree->is_list()) return words;
  if (words[0].find_first_of("'\"") != std::string::npos)
    refuse(tree->where, "no shell reads a wrapper, so its quotes would stay; write it as a list of words");
  words = split(words[0], ' ');
  std::erase(words, "");
  return words;
}

}  // namespace

int gpus_asked_by(const Job& job) {
  const std::string type = gpu_type_in(job);
  return read_count(job, "gpus_per_node", 0, 0, type.empty() ? 0 : type.size() + 1);
}

std::string srun_plugin_for(std::string_view library_version) {
  const std::string text = lower_case(library_version);
  if (text.find("open mpi") != std::string::npos) return "pmix";
  return text.find("cray mpich") != std::string::npos ? "cray_shasta" : "pmi2";
}

Allocation::Allocation(const Job& job)
    : nodes(read_count(job, "nodes", 1, 1)),
      gpus_per_node(gpus_asked_by(job)),
      gpu_type(gpu_type_in(job)),
      ranks_per_node(read_count(job, "ranks_per_node", 1, std::max(gpus_per_node, 1))),
      cpus_per_rank(read_count(job, "cpus_per_rank", 1, 0)),
      requeues(read_count(job, "requeues", 0, 10)) {
  const Tree& section = job.slurm;
  const Tree* limit = section.find("time");
  if (limit != nullptr) std::tie(time, seconds, time_where) = std::tuple(limit->text, seconds_in(*limit), limit->where);
  stop_before =
      read_count(job, "stop_before", 0, seconds == 0 ? 120 : static_cast<int>(std::clamp<Index>(seconds / 8, 15, 300)));
  if (section.find("stop_before") != nullptr && seconds > 0 && stop_before >= round_up(seconds, 60))
    refuse(section.find("stop_before")->where, "a job of {} s that stops {} s early has no time to run", seconds,
           stop_before);
  mpi = srun_plugin_for(Communicator::library_version());
  if (const Tree* plugin = section.find("mpi")) mpi = one_line(*plugin);
  if (mpi.find(' ') != std::string::npos)
    refuse(section.find("mpi")->where, "'mpi' is one word, such as pmix; further options for srun go under 'srun'");
  for (const Tree* option : items_of(section.find("srun")))
    std::ranges::copy(option_words(*option), std::back_inserter(srun_options));
  wrapper = wrapper_in(section.find("wrapper"));

  for (const std::string key : {"partition", "account"}) {
    if (const Tree* value = section.find(key)) options.push_back({fmt::format("--{}={}", key, one_line(*value))});
  }
  if (const Tree* memory = section.find("memory")) {
    // As in Slurm, a plain number counts MiB, and 0 is all that a node has.
    const std::string size = one_line(*memory) + (parse_number(memory->text) ? "M" : "");
    memory_where = memory->where;
    node_bytes = memory->text == "0" ? 0 : at_location(memory->where, [&] { return parse_bytes(size); });
    const Index mebibytes = ceil_div(node_bytes, 1 << 20);
    options.push_back(
        {mebibytes % 1024 == 0 ? fmt::format("--mem={}G", mebibytes / 1024) : fmt::format("--mem={}M", mebibytes)});
  }
  for (const Tree* option : items_of(section.find("options"))) options.push_back(option_words(*option));
  for (const Tree* line : items_of(section.find("setup"))) setup.push_back(line->as_text("a line for the shell"));
}

Resources Allocation::resources(const MachineOptions& wishes) const {
  const bool on_gpu = wishes.backend == Backend::cuda || (wishes.backend == Backend::automatic && gpus_per_node > 0);
  const Index share = node_bytes / ranks_per_node;
  const Index host = wishes.memory.value_or(node_bytes > 0 ? host_bytes_within(share, on_gpu) : ample_bytes);
  if (node_bytes > 0 && host + overhead_bytes(on_gpu) > share) {
    refuse(memory_where, "each of {} needs {} for its buffers and {} beside, but this leaves it {}",
           counted(ranks_per_node, "rank"), describe_bytes(host), describe_bytes(overhead_bytes(on_gpu)),
           describe_bytes(share));
  }
  Resources resources{ranks(), wishes.threads.value_or(std::max(cpus_per_rank, 1)), on_gpu, host,
                      wishes.memory.value_or(ample_bytes)};
  if (node_bytes > 0) resources.rank_bytes = share;
  resources.ranks_per_node = ranks_per_node;
  return resources;
}

Words Allocation::srun() const {
  // After sbatch --export=NONE, srun would also keep from the ranks what `setup` has set.
  Words words{"srun", "--mpi=" + mpi, "--kill-on-bad-exit", "--export=ALL"};
  // Not every version of srun takes this over from sbatch.
  if (cpus_per_rank > 0) words.push_back(fmt::format("--cpus-per-task={}", cpus_per_rank));
  words.insert(words.end(), srun_options.begin(), srun_options.end());
  return words;
}

}  // namespace slabflow::cluster
