#include "core/job/job.hpp"

#include <cerrno>
#include <fstream>
#include <map>
#include <system_error>

#include "core/base/encoding.hpp"
#include "core/base/text.hpp"
#include "core/job/keys.hpp"

namespace slabflow {
namespace {

constexpr size_t largest_job_bytes = 4 << 20;

std::vector<std::string> keys_of(const Tree& map) {
  std::vector<std::string> keys;
  keys.reserve(map.items.size());
  for (const Tree& entry : map.items) keys.push_back(entry.key);
  return keys;
}

/// Gives the items of a text that is a list in brackets. Any other text has none.
std::vector<Tree> items_in(const std::string& text, const std::string& param) {
  try {
    if (text.starts_with('[') && text.ends_with(']')) return parse_yaml(text, "--set " + param).items;
  } catch (const UserError&) {
    // Then it is mere text, such as a pattern of file names.
  }
  return {};
}

/// Replaces `${...}`. Params may use one another in any order.
class Substitution {
 public:
  explicit Substitution(Tree& params) : params_(params) {}

  void apply_setting(const std::string& setting, const std::string& file) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos)
      refuse({}, "--set {}: the value is missing; write the setting as name=value", setting);
    Tree* param = find(setting.substr(0, equals));
    if (param == nullptr) {
      refuse({file}, "--set: {}", unknown_name("param", setting.substr(0, equals), keys_of(params_)));
    }
    const std::string text = setting.substr(equals + 1);
    const bool is_list = param->is_list() && text.starts_with('[');
    Tree value = is_list ? parse_yaml(text, "--set " + param->key) : Tree::of_text(text, param->where);
    if (!is_list) value.items = items_in(text, param->key);
    value.key = param->key;
    value.key_where = param->key_where;
    *param = std::move(value);
    progress_[param->key] = Progress::done;
  }

  void resolve(Tree& param) {
    Progress& progress = progress_[param.key];
    if (progress == Progress::done) return;
    if (progress == Progress::started) refuse(param.where, "the param '{}' refers to itself", param.key);
    if (param.kind == Tree::Kind::empty) {
      refuse(param.where, "the param '{0}' has no value; give one here or with --set {0}=VALUE", param.key);
    }
    if (param.is_map())
      refuse(param.where,
             "the param '{}' is a map of 'name: value' pairs, but a param must be a single value or a list", param.key);
    if (++depth_ > 64)
      refuse(param.where, "this param is in a chain of more than 64 params that each use the next; shorten the chain");
    progress = Progress::started;
    apply(param);
    progress = Progress::done;
    --depth_;
  }

  void apply(Tree& tree) {
    for (Tree& item : tree.items) {
      item.key = replaced(item.key, item.key_where);
      apply(item);
    }
    if (!tree.is_text()) return;
    const bool is_one_reference = tree.text.starts_with("${") && tree.text.ends_with('}');
    if (Tree* param = is_one_reference ? find(tree.text.substr(2, tree.text.size() - 3)) : nullptr) {
      resolve(*param);
      if (param->is_list()) {
        tree.kind = param->kind;
        if (param->is_text()) tree.text = param->text;
        tree.items = param->items;
        return;
      }
    }
    tree.text = replaced(tree.text, tree.where);
  }

  std::string replaced(const std::string& text, const Location& where) {
    std::string result;
    for (size_t at = 0; at < text.size();) {
      if (text.compare(at, 3, "$${") == 0) {
        result += "${";
        at += 3;
      } else if (text.compare(at, 2, "${") == 0) {
        const size_t end = text.find('}', at);
        if (end == std::string::npos)
          refuse(where, "'${{' is never closed by '}}'; if you mean those two characters as plain text, write '$${{'");
        result += text_of(text.substr(at + 2, end - at - 2), where);
        at = end + 1;
      } else {
        result += text[at++];
      }
      if (result.size() > largest_job_bytes)
        refuse(where, "with its params filled in, this value is longer than the limit of {}",
               describe_bytes(largest_job_bytes));
    }
    return result;
  }

 private:
  enum class Progress { waiting, started, done };

  Tree* find(const std::string& name) { return const_cast<Tree*>(params_.find(name)); }

  std::string text_of(const std::string& reference, const Location& where) {
    if (reference.starts_with("env.")) {
      const char* value = std::getenv(reference.c_str() + 4);
      if (value == nullptr) refuse(where, "the environment variable {} is not set", reference.substr(4));
      return value;
    }
    const bool stem = reference.ends_with(".stem");
    const std::string name = reference.substr(0, reference.size() - (stem ? 5 : 0));
    Tree* param = find(name);
    if (param == nullptr) throw UserError(where, unknown_name("param", name, keys_of(params_)));
    resolve(*param);
    if (!param->is_text())
      refuse(where,
             "the param '{}' is a list, so it can only be used as a whole value, and not as a part of a longer text",
             name);
    return stem ? std::filesystem::path(param->text).stem().string() : param->text;
  }

  Tree& params_;
  std::map<std::string, Progress> progress_;
  int depth_ = 0;
};

Tree section(const Tree& root, const char* name) {
  const Tree* found = root.find(name);
  if (found == nullptr) return {};
  found->as_map(name);
  return *found;
}

void check_names_differ(const Job& job) {
  std::map<std::string, int> lines;
  for (const Tree* names : {&job.params, &job.inputs, &job.steps}) {
    for (const Tree& entry : names->items) {
      if (names != &job.params || !is_identifier(entry.key)) names->refuse_if_cut(entry);
      check_name(entry);
      const auto [first, is_new] = lines.emplace(entry.key, entry.key_where.line);
      if (!is_new) refuse(entry.key_where, "the name '{}' is already used on line {}", entry.key, first->second);
    }
  }
}

}  // namespace

void check_name(const Tree& entry) {
  if (!is_identifier(entry.key)) {
    refuse(entry.key_where, "'{}' cannot be a name: use only letters, digits and _, and do not start with a digit",
           entry.key);
  }
  for (const char* word : {"pi", "nan", "inf", "true", "false", "and", "or", "not", "env", "slabflow"}) {
    if (entry.key == word) refuse(entry.key_where, "'{}' is a reserved word; choose another name", word);
  }
}

Job parse_job(std::string text, std::string file, const std::vector<std::string>& settings) {
  text = at_location({file}, [&] { return as_utf8(std::move(text)); });
  const Tree root = parse_yaml(text, file);
  if (root.as_map("a job").empty()) refuse({file}, "the job is empty");
  root.allow_only(keys::job, "key");
  if (const Tree* version = root.find("version"); version != nullptr && version->as_text("a version") != "1") {
    refuse(version->where, "this release of slabflow reads job format 1, but 'version' is '{}'", version->text);
  }
  Job job{std::move(file),        std::move(text),          section(root, "params"), section(root, "inputs"),
          section(root, "steps"), section(root, "outputs"), section(root, "slurm"),  {}};
  check_names_differ(job);
  job.slurm.allow_only(keys::slurm, "slurm key");

  Substitution substitution(job.params);
  for (const std::string& setting : settings) substitution.apply_setting(setting, job.file);
  for (Tree& param : job.params.items) substitution.resolve(param);
  for (Tree* values : {&job.inputs, &job.steps, &job.outputs}) substitution.apply(*values);
  for (Tree& entry : job.slurm.items) {
    if (entry.key != "setup") substitution.apply(entry);
  }
  if (const Tree* plugins = root.find("plugins"); plugins != nullptr && plugins->kind != Tree::Kind::empty) {
    for (const Tree* plugin : plugins->as_list()) {
      job.plugins.push_back(
          Tree::of_text(substitution.replaced(plugin->as_text("a plugin's path"), plugin->where), plugin->where));
    }
  }
  return job;
}

void redirect_outputs(Job& job, const std::filesystem::path& folder) {
  std::map<std::string, int> uses;
  for (Tree& output : job.outputs.items) {
    const std::string name = std::filesystem::path(output.key).filename();
    const int use = ++uses[name];
    output.key = folder / (use == 1 ? name : fmt::format("{}-{}", use, name));
  }
}

std::string read_job_text(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    refuse({path}, "this is a folder, not a job file");
  }
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse({path}, "cannot read the job file: {}", std::generic_category().message(errno));
  std::string text(largest_job_bytes + 1, '\0');
  stream.read(text.data(), std::ssize(text));
  text.resize(stream.gcount());
  if (text.starts_with("\x89HDF"))
    refuse({path}, "this is an HDF5 file, not a job file; write a YAML job, and name this file under its 'inputs'");
  if (text.size() > largest_job_bytes)
    refuse({path}, "this file is too large to be a job file, which may have {} at most",
           describe_bytes(largest_job_bytes));
  text.shrink_to_fit();
  return text;
}

void bind_input(Job& job, const std::string& name, const BoundArray& array) {
  const Tree* written = job.inputs.find(name);
  Tree input = written != nullptr ? *written : Tree::of_text("", {job.file});
  input.key = name;
  input.key_where = input.where;
  check_name(input);
  std::erase_if(job.inputs.items, [&](const Tree& other) { return other.key == name; });
  job.inputs.kind = Tree::Kind::map;
  job.inputs.items.push_back(std::move(input));
  job.bound_inputs[name] = array;
}

}  // namespace slabflow
