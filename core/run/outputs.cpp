#include "core/run/outputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "core/run/checksum.hpp"
#include "core/run/resume/stamps.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

void check_folder(const Output& output, fs::path folder) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored))
    refuse(output.where, "cannot write {}: {} is not a folder", output.spec.path.string(), folder.string());
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse(output.where, "cannot write in {}: {}", folder.string(), std::generic_category().message(errno));
  }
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

OutputPaths::OutputPaths(const Output& output) {
  std::error_code error;
  destination = fs::weakly_canonical(fs::absolute(output.spec.path), error);
  if (error) refuse(output.where, "cannot write {}: {}", output.spec.path.string(), error.message());
  folder = hidden_beside(destination, "unfinished");
  partial = folder / partial_name;
}

std::vector<std::string> check_output_paths(const Graph& graph, const std::string& job_file) {
  std::vector<fs::path> inputs{job_file};
  for (const Node& node : graph.nodes) {
    if (node.kind == NodeKind::input) std::ranges::copy(node.source->info().files, std::back_inserter(inputs));
  }
  for (const Output& output : graph.outputs) {
    for (const CopiedObject& copy : output.spec.copies) inputs.emplace_back(copy.from.file);
  }
  std::vector<fs::path> seen;
  std::vector<std::string> existing;
  for (const Output& output : graph.outputs) {
    const fs::path path = OutputPaths(output).destination;
    const std::string name = output.spec.path;
    if (std::ranges::count(seen, path) > 0) refuse(output.where, "{} is named by two outputs", name);
    seen.push_back(path);
    check_folder(output, path.parent_path());
    std::error_code ignored;
    if (!fs::exists(path, ignored)) continue;
    if (!fs::is_regular_file(path, ignored)) refuse(output.where, "{} exists, and is not a plain file", name);
    if (std::ranges::any_of(inputs, [&](const fs::path& input) { return fs::equivalent(input, path, ignored); })) {
      refuse(output.where, "{} is an input of this job, and is never replaced", name);
    }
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

OutputFiles::OutputFiles(const Graph& graph, const Communicator& comm, LitterList on_litter)
    : comm_(comm), on_litter_(std::move(on_litter)), mark_(fmt::format("run-{:08x}", std::random_device()())) {
  comm.together([&] {
    for (const Output& output : graph.outputs) {
      Unfinished& file = files_.emplace_back(Unfinished{OutputPaths(output)});
      if (comm.rank() == 0)
        file.folder = at_location(output.where,
                                  [&] { return std::make_unique<WorkFolder>(file.paths.folder, output.spec.path); });
    }
  });
}

void OutputFiles::on_first_rank(const std::function<void(Unfinished&)>& body) {
  comm_.together([&] {
    if (comm_.rank() == 0) std::ranges::for_each(files_, body);
  });
}

void OutputFiles::open(const Graph& graph, const Formats& formats, Index queue_bytes,
                       const std::vector<OutputProgress>* progress) {
  std::vector<fs::path> litter;
  on_first_rank([&](Unfinished& file) {
    if (progress == nullptr) {
      file.folder->clear_but({});
      file.folder->keep(false);
      for (const char* name : {OutputPaths::partial_name, OutputPaths::spare_name, WorkFolder::lock_name, ""})
        litter.push_back(file.paths.folder / name);
      if (on_litter_) on_litter_(litter);
    }
    file.file.emplace(file.paths.partial, O_RDWR | O_CREAT, graph.outputs[&file - files_.data()].spec.path);
  });
  for (size_t i = 0; i < files_.size(); ++i) {
    const OutputPaths& paths = files_[i].paths;
    SinkContext context{comm_, paths.partial, paths.folder / OutputPaths::spare_name, queue_bytes / std::ssize(files_)};
    if (progress != nullptr && comm_.rank() == 0) context.recorded = progress->at(i).sink;
    files_[i].sink = formats.create(graph.outputs[i].spec, context);
  }
}

std::vector<OutputProgress> OutputFiles::record() {
  std::vector<OutputProgress> progress;
  for (const Unfinished& file : files_) progress.push_back({file.sink->record()});
  on_first_rank([&](const Unfinished& file) {
    OutputProgress& own = progress[&file - files_.data()];
    own.bytes = file.file->size();
    if (&file != files_.data()) write_file(file.paths.folder / (own.mark = mark_), "");
    File(file.paths.folder, O_RDONLY | O_DIRECTORY).sync();
  });
  return progress;
}

void OutputFiles::keep() {
  for (const Unfinished& file : files_) file.folder->keep(true);
  if (on_litter_) on_litter_({});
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
    if (!file.file->is_at(file.paths.partial)) fail("another job is writing {}", file.file->label());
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
