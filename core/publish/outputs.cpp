#include "core/publish/outputs.hpp"

#include "core/publish/stripes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <set>

#include "core/base/text.hpp"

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
void check_folder(const OutputSpec& output, const fs::path& file, int missing) {
  fs::path folder = file.parent_path();
  while (missing-- > 0) folder = folder.parent_path();
  forget_absence(folder);
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored))
    refuse(output.where, "cannot write {}: {} is not a folder", output.path.string(), folder.string());
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse(output.where, "cannot write in {}: {}", folder.string(), std::generic_category().message(errno));
  }
}

fs::path destination_of(const OutputSpec& output) {
  std::error_code error;
  fs::path destination = fs::weakly_canonical(fs::absolute(output.path), error);
  // A link that is left leads to a file that is not there yet.
  for (std::error_code absent; !error && fs::is_symlink(destination, absent);)
    destination = fs::weakly_canonical(destination.parent_path() / fs::read_symlink(destination), error);
  if (error) refuse(output.where, "cannot write {}: {}", output.path.string(), error.message());
  return destination;
}

/// Gives the device and the inode, which are the same for all names of one file, or nothing if there is no such file.
std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(std::pair(status.st_dev, status.st_ino)) : std::nullopt;
}

std::set<std::pair<dev_t, ino_t>> identities_of(const std::vector<fs::path>& paths) {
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

bool is_marked(const fs::path& folder, const std::vector<std::string>& marks) {
  std::error_code ignored;
  return std::ranges::any_of(marks,
                             [&](const std::string& mark) { return fs::is_regular_file(folder / mark, ignored); });
}

/// The companions go first, so that the output's own name shows that all are there.
void publish_output(const OutputPaths& paths, const std::vector<std::string>& folder_marks, bool force) {
  std::error_code absent;
  const std::vector<fs::path> companions(fs::directory_iterator(SinkContext::companions_beside(paths.partial), absent),
                                         {});
  for (const fs::path& companion : companions) {
    const fs::path destination = paths.destination.parent_path() / companion.filename();
    if (!force && fs::exists(destination))
      fail("cannot create {}: it exists; the rest of the result is in {}", destination.string(),
           companion.parent_path().string());
    fs::rename(companion, destination);
  }
  // A folder cannot be renamed over one that holds files. The old one goes with the work folder.
  if (force && is_marked(paths.destination, folder_marks)) {
    fs::remove_all(paths.folder / "replaced");
    fs::rename(paths.destination, paths.folder / "replaced");
  }
  rename_file(paths, force);
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  std::error_code ignored;
  const fs::path place = fs::weakly_canonical(fs::absolute(file), ignored);
  return std::mismatch(folder.begin(), folder.end(), place.begin(), place.end()).first == folder.end();
}

}  // namespace

OutputPaths::OutputPaths(const OutputSpec& output) : OutputPaths(destination_of(output)) {}

OutputPaths::OutputPaths(fs::path file)
    : destination(std::move(file)), folder(hidden_beside(destination, "unfinished")), partial(folder / partial_name) {}

std::vector<std::string> check_output_paths(std::span<const OutputSpec> outputs, const std::vector<fs::path>& inputs) {
  std::optional<std::set<std::pair<dev_t, ino_t>>> read;
  std::set<fs::path> seen;
  std::vector<std::string> existing;
  const auto check = [&](const OutputSpec& output, const fs::path& path, const std::string& name) {
    if (!seen.insert(path).second) refuse(output.where, "{} is named by two outputs", name);
    const auto file = identity_of(path);
    if (!file) return;
    const bool is_folder = !output.folder_marks.empty();
    if (is_folder && !is_marked(path, output.folder_marks))
      refuse(output.where, "{} exists, and is never replaced, since it is not a folder with a {}", name,
             fmt::join(output.folder_marks, " or "));
    if (std::error_code ignored; !is_folder && !fs::is_regular_file(path, ignored))
      refuse(output.where, "{} exists, and is not a plain file", name);
    if (!read) read = identities_of(inputs);
    if (read->contains(*file) ||
        (is_folder && std::ranges::any_of(inputs, [&](const fs::path& input) { return lies_in(input, path); })))
      refuse(output.where, "{} is an input of this job, and is never replaced", name);
    existing.push_back(fmt::format("{}{} exists; --force replaces it", output.where.prefix(), name));
  };
  for (const OutputSpec& output : outputs) {
    const fs::path path = destination_of(output);
    check_folder(output, path, missing_folders(path));
    const size_t most_messages = existing.size() + 1;
    check(output, path, output.path);
    for (const std::string& name : output.companions)
      check(output, path.parent_path() / name, output.path.parent_path() / name);
    existing.resize(std::min(existing.size(), most_messages));
  }
  for (const OutputSpec& folder : outputs) {
    for (const OutputSpec& other : folder.folder_marks.empty() ? outputs.first(0) : outputs) {
      if (&other != &folder && lies_in(other.path, destination_of(folder)))
        refuse(other.where, "{} would lie inside the output {}", other.path.string(), folder.path.string());
    }
  }
  return existing;
}

OutputFiles::OutputFiles(std::span<const OutputSpec> outputs, const Communicator& comm, CleanupListener on_cleanup)
    : comm_(comm), on_cleanup_(std::move(on_cleanup)), mark_(fmt::format("run-{:08x}", std::random_device()())) {
  // For each output: how many folders are missing, and where links lead if they lead elsewhere. Other ranks keep their
  // own way to the rest, since nodes may mount a disk at different places.
  const auto as_named = [](const OutputSpec& output) { return fs::absolute(output.path).lexically_normal(); };
  std::string found;
  comm.on_first_rank([&] {
    for (const OutputSpec& output : outputs) {
      const fs::path file = destination_of(output);
      found +=
          fmt::format("{}{}{}{}", missing_folders(file), '\0', file == as_named(output) ? "" : file.string(), '\0');
    }
  });
  const std::vector<std::string> words = split(comm.broadcast(found), '\0');
  comm.together([&] {
    for (const OutputSpec& output : outputs) {
      const std::span<const std::string> own = std::span(words).subspan(2 * files_.size(), 2);
      files_.push_back({OutputPaths(own[1].empty() ? as_named(output) : fs::path(own[1])), output.folder_marks});
      check_folder(output, files_.back().paths.destination, std::stoi(own[0]));
    }
  });
  on_first_rank([&](Unfinished& file) {
    const OutputSpec& output = outputs[&file - files_.data()];
    file.folder =
        at_location(output.where, [&] { return std::make_unique<WorkFolder>(file.paths.folder, output.path); });
  });
}

void OutputFiles::on_first_rank(const std::function<void(Unfinished&)>& body) {
  comm_.on_first_rank([&] { std::ranges::for_each(files_, body); });
}

void OutputFiles::open(std::span<const OutputSpec> outputs, const Formats& formats, Index queue_bytes,
                       Index most_descriptors, const std::vector<OutputProgress>* progress) {
  if (progress == nullptr) {
    std::vector<fs::path> cleanup_paths;
    on_first_rank([&](const Unfinished& file) {
      file.folder->clear_but({});
      file.folder->keep(false);
      set_stripes(file.paths.folder, outputs[&file - files_.data()]);
      for (const char* name : {OutputPaths::partial_name, OutputPaths::spare_name, WorkFolder::lock_name, ""})
        cleanup_paths.push_back(file.paths.folder / name);
    });
    if (on_cleanup_) on_cleanup_(cleanup_paths);
  }
  on_first_rank([&](Unfinished& file) {
    if (!file.folder_marks.empty()) fs::create_directory(file.paths.partial);
    file.file.emplace(File(file.paths.partial, file.folder_marks.empty() ? O_RDWR | O_CREAT : O_RDONLY,
                           outputs[&file - files_.data()].path));
  });
  budget_.emplace(queue_bytes);
  const Index most_with_descriptors = comm_.all_reduce(most_descriptors, Combine::min) / descriptors_for_each_output;
  for (Index i = 0; i < std::ssize(files_); ++i) {
    const OutputPaths& paths = files_[i].paths;
    SinkContext context{comm_,
                        paths.partial,
                        paths.folder / OutputPaths::spare_name,
                        *budget_,
                        i < most_with_descriptors,
                        i < most_with_caches};
    if (progress != nullptr && comm_.rank() == 0) context.recorded = progress->at(i).sink;
    files_[i].sink = formats.create(outputs[i], context);
  }
}

std::vector<OutputProgress> OutputFiles::record() {
  std::vector<OutputProgress> progress;
  for (const Unfinished& file : files_) progress.push_back({file.sink->record()});
  on_first_rank([&](const Unfinished& file) {
    OutputProgress& own = progress[&file - files_.data()];
    if (file.folder_marks.empty()) own.bytes = static_cast<Index>(fs::file_size(file.paths.partial));
    if (&file != files_.data()) write_file(file.paths.folder / (own.mark = mark_), "");
    File(file.paths.folder, O_RDONLY | O_DIRECTORY).sync();
  });
  return progress;
}

std::vector<Sink*> OutputFiles::sinks() const {
  std::vector<Sink*> sinks;
  for (const Unfinished& file : files_) sinks.push_back(file.sink.get());
  return sinks;
}

void OutputFiles::keep() {
  for (const Unfinished& file : files_) file.folder->keep(true);
  if (on_cleanup_) on_cleanup_({});
}

void OutputFiles::complete(std::span<const OutputSpec> outputs,
                           const std::function<Provenance(const OutputSpec&)>& provenance_for,
                           const std::function<void(const OutputPaths&)>& stamp) {
  for (size_t i = 0; i < files_.size(); ++i) files_[i].sink->close(outputs[i], provenance_for(outputs[i]));
  for (Unfinished& file : files_) file.sink.reset();
  comm_.barrier();
  on_first_rank([&](const Unfinished& file) {
    // Locks do not reach across the nodes of every file system.
    if (!file.file->is_at(file.paths.partial))
      fail("another job is writing {}", outputs[&file - files_.data()].path.string());
    stamp(file.paths);
  });
}

void OutputFiles::publish(bool force, const std::vector<bool>& published) {
  if (comm_.rank() == 0) keep();
  on_first_rank([&](const Unfinished& file) {
    if (published.empty() || !published[&file - files_.data()]) publish_output(file.paths, file.folder_marks, force);
  });
  on_first_rank([](const Unfinished& file) { file.folder->keep(false); });
}

}  // namespace slabflow
