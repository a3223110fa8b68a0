#include "core/run/outputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "core/run/checksum.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

/// Links are followed, so that replacing a file keeps those that lead to it.
fs::path destination_of(const Output& output) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(output.spec.path), error);
  if (error) refuse(output.where, "cannot write {}: {}", output.spec.path.string(), error.message());
  return path;
}

void check_folder(const Output& output, fs::path folder) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored))
    refuse(output.where, "cannot write {}: {} is not a folder", output.spec.path.string(), folder.string());
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse(output.where, "cannot write in {}: {}", folder.string(), std::generic_category().message(errno));
  }
}

}  // namespace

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
    const fs::path path = destination_of(output);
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

OutputFiles::PartialFile::~PartialFile() {
  sink.reset();
  if (!keep) unlink(path.c_str());
}

OutputFiles::OutputFiles(const Graph& graph, const Formats& formats, const Communicator& comm, const Options& options)
    : comm_(comm), force_(options.force) {
  constexpr size_t longest_stem = 200;
  for (const Output& output : graph.outputs) {
    PartialFile& file = *files_.emplace_back(std::make_unique<PartialFile>());
    file.keep = comm.rank() != 0;
    comm.together([&] {
      if (comm.rank() != 0) return;
      file.destination = destination_of(output);
      std::error_code error;
      fs::create_directories(file.destination.parent_path(), error);
      if (error) fail("cannot make the folder {}: {}", file.destination.parent_path().string(), error.message());
      file.path = file.destination.parent_path() /
                  fmt::format(".{}.{:08x}.partial", file.destination.filename().string().substr(0, longest_stem),
                              std::random_device()());
    });
    file.path = comm.broadcast(file.path);
    if (options.on_partial_file) options.on_partial_file(file.path);
    file.sink = formats.create(
        output.spec, {comm, file.path, options.queue_bytes / std::ssize(graph.outputs), options.on_partial_file});
  }
}

void OutputFiles::put_values(const Graph& graph, const Values& values) {
  for (int file = 0; file < std::ssize(files_); ++file) {
    const Output& output = graph.outputs[file];
    for (int entry = 0; entry < std::ssize(output.nodes); ++entry) {
      if (!graph[output.nodes[entry]].is_replicated()) continue;
      HostArray value = values(output.nodes[entry]);
      const uint64_t checksum =
          settle_and_sum(View::dense(value.data(), value.dtype(), Box::whole(value.shape())), value.shape());
      sink(file).put(entry, output.spec.arrays[entry], value, checksum);
    }
  }
}

void OutputFiles::commit(const Provenance& provenance) {
  for (const auto& file : files_) file->sink->close(provenance);
  for (const auto& file : files_) {
    file->sink.reset();
    file->keep = true;
  }
  comm_.together([&] {
    for (const auto& file : files_) {
      if (comm_.rank() == 0) rename(*file);
    }
  });
}

void OutputFiles::rename(PartialFile& file) const {
  int status =
      renameat2(AT_FDCWD, file.path.c_str(), AT_FDCWD, file.destination.c_str(), force_ ? 0 : RENAME_NOREPLACE);
  if (status != 0 && (errno == EINVAL || errno == ENOSYS)) {
    // This file system cannot look and rename in one step.
    const bool taken = !force_ && access(file.destination.c_str(), F_OK) == 0;
    errno = EEXIST;
    status = taken ? -1 : std::rename(file.path.c_str(), file.destination.c_str());
  }
  if (status != 0) {
    fail("cannot create {}: {}; the complete result is in {}", file.destination.string(),
         std::generic_category().message(errno), file.path.string());
  }
  if (access(file.destination.parent_path().c_str(), R_OK) == 0)
    File(file.destination.parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace slabflow
