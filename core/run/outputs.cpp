#include "core/run/outputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <set>

#include "core/base/text.hpp"
#include "core/run/checksum.hpp"
#include "core/run/limits.hpp"
#include "core/run/resume/stamps.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

/// Each output that keeps its caches takes about a megabyte. One that keeps its descriptors has up to eight.
constexpr Index most_with_caches = 8;
constexpr Index descriptors_for_each_output = 16;

/// How many of the folders above a file are still to be made.
int missing_folders(const fs::path& file) {
  int count = 0;
  std::error_code ignored;
  for (fs::path folder = file.parent_path(); !fs::exists(folder, ignored) && folder.has_relative_path();
       folder = folder.parent_path())
    ++count;
  return count;
}

/// Checks the nearest folder that exists.
void check_folder(const Output& output, const fs::path& file, int missing) {
  fs::path folder = file.parent_path();
  while (missing-- > 0) folder = folder.parent_path();
  forget_absence(folder);
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored))
    refuse(output.where, "cannot write {}: {} is not a folder", output.spec.path.string(), folder.string());
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse(output.where, "cannot write in {}: {}", folder.string(), std::generic_category().message(errno));
  }
}

fs::path destination_of(const Output& output) {
  std::error_code error;
  fs::path destination = fs::weakly_canonical(fs::absolute(output.spec.path), error);
  if (error) refuse(output.where, "cannot write {}: {}", output.spec.path.string(), error.message());
  return destination;
}

/// The same for all names of one file. Nothing if there is no such file.
std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(std::pair(status.st_dev, status.st_ino)) : std::nullopt;
}

std::set<std::pair<dev_t, ino_t>> files_read_by(const Graph& graph, const std::string& job_file) {
  std::vector<fs::path> paths{job_file};
  for (const Node& node : graph.nodes) {
    if (node.kind == NodeKind::input) std::ranges::copy(node.source->info().files, std::back_inserter(paths));
  }
  for (const Output& output : graph.outputs) {
    for (const CopiedObject& copy : output.spec.copies) paths.emplace_back(copy.from.file);
  }
  std::set<std::pair<dev_t, ino_t>> files;
  for (const fs::path& path : paths) {
    if (const auto file = identity_of(path)) files.insert(*file);
  }
  return files;
}

void rename_file(const OutputPaths& paths, bool force) {
  int status =
      renameat2(AT_FDCWD, paths.partial.c_str(), AT_FDCWD, paths.destination.c_str(), force ? 0 : RENAME_NOREPLACE);
  if (status != 0 && (errno == EINVAL || errno == ENOSYS)) {
    // This file system cannot look and rename in one step.
    const bool taken = !force && access(paths.destination.c_str(), F_OK) == 0;
    errno = EEXIST;
    status = taken ? -1 : std::rename(paths.partial.c_str(), paths.destination.c_str());
  }
  if (status != 0) {
    fail("cannot create {}: {}; the complete result is in {}", paths.destination.string(),
         std::generic_category().message(errno), paths.partial.string());
  }
  if (access(paths.destination.parent_path().c_str(), R_OK) == 0)
    File(paths.destination.parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace

OutputPaths::OutputPaths(const Output& output) : OutputPaths(destination_of(output)) {}

OutputPaths::OutputPaths(fs::path file)
    : destination(std::move(file)), folder(hidden_beside(destination, "unfinished")), partial(folder / partial_name) {}

std::vector<std::string> check_output_paths(const Graph& graph, const std::string& job_file) {
  std::optional<std::set<std::pair<dev_t, ino_t>>> inputs;
  std::set<fs::path> seen;
  std::vector<std::string> existing;
  for (const Output& output : graph.outputs) {
    const fs::path path = destination_of(output);
    const std::string name = output.spec.path;
    if (!seen.insert(path).second) refuse(output.where, "{} is named by two outputs", name);
    check_folder(output, path, missing_folders(path));
    const auto file = identity_of(path);
    if (!file) continue;
    if (std::error_code ignored; !fs::is_regular_file(path, ignored))
      refuse(output.where, "{} exists, and is not a plain file", name);
    if (!inputs) inputs = files_read_by(graph, job_file);
    if (inputs->contains(*file)) refuse(output.where, "{} is an input of this job, and is never replaced", name);
    existing.push_back(fmt::format("{}{} exists; --force replaces it", output.where.prefix(), name));
  }
  return existing;
}

std::string checksum_name(const Graph& graph, int output, int entry) {
  const OutputSpec& own = graph.outputs[output].spec;
  const SavedArray& array = own.arrays[entry];
  const auto saves_it = [&](const Output& other) {
    return std::ranges::count(other.spec.arrays, array.name, &SavedArray::name) > 0;
  };
  if (array.selection.empty() || std::ranges::count_if(graph.outputs, saves_it) == 1) return array.name;
  return own.path.filename().string() + ":" + array.name;
}

OutputFiles::OutputFiles(const Graph& graph, const Communicator& comm, CleanupListener on_cleanup)
    : comm_(comm), on_cleanup_(std::move(on_cleanup)), mark_(fmt::format("run-{:08x}", std::random_device()())) {
  // For each output: how many folders are missing, and where links lead if they lead elsewhere. Other ranks keep their
  // own way to the rest, since nodes may mount a disk at different places.
  const auto as_named = [](const Output& output) { return fs::absolute(output.spec.path).lexically_normal(); };
  std::string found;
  comm.on_first_rank([&] {
    for (const Output& output : graph.outputs) {
      const fs::path file = destination_of(output);
      found +=
          fmt::format("{}{}{}{}", missing_folders(file), '\0', file == as_named(output) ? "" : file.string(), '\0');
    }
  });
  const std::vector<std::string> words = split(comm.broadcast(found), '\0');
  comm.together([&] {
    for (const Output& output : graph.outputs) {
      const std::span<const std::string> own = std::span(words).subspan(2 * files_.size(), 2);
      files_.push_back({OutputPaths(own[1].empty() ? as_named(output) : fs::path(own[1]))});
      check_folder(output, files_.back().paths.destination, std::stoi(own[0]));
    }
  });
  on_first_rank([&](Unfinished& file) {
    const Output& output = graph.outputs[&file - files_.data()];
    file.folder =
        at_location(output.where, [&] { return std::make_unique<WorkFolder>(file.paths.folder, output.spec.path); });
  });
}

void OutputFiles::on_first_rank(const std::function<void(Unfinished&)>& body) {
  comm_.on_first_rank([&] { std::ranges::for_each(files_, body); });
}

void OutputFiles::open(const Graph& graph, const Formats& formats, Index queue_bytes,
                       const std::vector<OutputProgress>* progress) {
  if (progress == nullptr) {
    std::vector<fs::path> cleanup_paths;
    on_first_rank([&](const Unfinished& file) {
      file.folder->clear_but({});
      file.folder->keep(false);
      for (const char* name : {OutputPaths::partial_name, OutputPaths::spare_name, WorkFolder::lock_name, ""})
        cleanup_paths.push_back(file.paths.folder / name);
    });
    if (on_cleanup_) on_cleanup_(cleanup_paths);
  }
  on_first_rank([&](Unfinished& file) {
    file.file.emplace(File(file.paths.partial, O_RDWR | O_CREAT, graph.outputs[&file - files_.data()].spec.path));
  });
  budget_.emplace(queue_bytes);
  const Index most_with_descriptors = comm_.all_reduce(descriptor_limit(), Combine::min) / descriptors_for_each_output;
  for (Index i = 0; i < std::ssize(files_); ++i) {
    const OutputPaths& paths = files_[i].paths;
    SinkContext context{comm_,
                        paths.partial,
                        paths.folder / OutputPaths::spare_name,
                        *budget_,
                        i < most_with_descriptors,
                        i < most_with_caches};
    if (progress != nullptr && comm_.rank() == 0) context.recorded = progress->at(i).sink;
    files_[i].sink = formats.create(graph.outputs[i].spec, context);
  }
}

std::vector<OutputProgress> OutputFiles::record() {
  std::vector<OutputProgress> progress;
  for (const Unfinished& file : files_) progress.push_back({file.sink->record()});
  on_first_rank([&](const Unfinished& file) {
    OutputProgress& own = progress[&file - files_.data()];
    own.bytes = static_cast<Index>(fs::file_size(file.paths.partial));
    if (&file != files_.data()) write_file(file.paths.folder / (own.mark = mark_), "");
    File(file.paths.folder, O_RDONLY | O_DIRECTORY).sync();
  });
  return progress;
}

void OutputFiles::keep() {
  for (const Unfinished& file : files_) file.folder->keep(true);
  if (on_cleanup_) on_cleanup_({});
}

void OutputFiles::put_values(const Graph& graph, const Values& values, std::map<std::string, uint64_t>& checksums) {
  for (int file = 0; file < std::ssize(files_); ++file) {
    const Output& output = graph.outputs[file];
    for (int entry = 0; entry < std::ssize(output.nodes); ++entry) {
      if (!graph[output.nodes[entry]].is_replicated()) continue;
      HostArray value = values(output.nodes[entry]);
      const uint64_t checksum =
          settle_and_sum(View::dense(value.data(), value.dtype(), Box::whole(value.shape())), value.shape());
      checksums[checksum_name(graph, file, entry)] = checksum;
      sink(file).put(entry, output.spec.arrays[entry], value, checksum);
    }
  }
}

void OutputFiles::complete(const Graph& graph, const Provenance& provenance, const Stamp& stamp) {
  for (size_t i = 0; i < files_.size(); ++i) files_[i].sink->close(graph.outputs[i].spec, provenance);
  for (Unfinished& file : files_) file.sink.reset();
  comm_.all_reduce(0, Combine::sum);
  on_first_rank([&](const Unfinished& file) {
    // Locks do not reach across the nodes of every file system.
    if (!file.file->is_at(file.paths.partial))
      fail("another job is writing {}", graph.outputs[&file - files_.data()].spec.path.string());
    put_stamp(file.paths.partial, file.paths.destination, stamp);
  });
}

void OutputFiles::publish(bool force, const std::vector<bool>& published) {
  if (comm_.rank() == 0) keep();
  on_first_rank([&](const Unfinished& file) {
    if (published.empty() || !published[&file - files_.data()]) rename_file(file.paths, force);
  });
  on_first_rank([](const Unfinished& file) { file.folder->keep(false); });
}

}  // namespace slabflow
