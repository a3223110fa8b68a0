#include "core/checkpoint/record_file.hpp"

#include <fcntl.h>

namespace slabflow {

namespace {

namespace fs = std::filesystem;

std::vector<SavedPart> parts_in(const Record& record) {
  std::vector<SavedPart> parts;
  const auto add = [&](const std::vector<SavedPart>& more) { parts.insert(parts.end(), more.begin(), more.end()); };
  for (const auto& [key, root] : record.roots) add(root.rows);
  for (const auto& [key, loop] : record.loops) {
    for (const LoopProgress::State& state : loop.states) add(state.parts);
    for (const auto& [name, entries] : loop.records) add(entries.parts);
  }
  return parts;
}

std::vector<std::string> files_named_in(const Record& record) {
  std::vector<std::string> names{WorkFolder::record_name, OutputPaths::partial_name, OutputPaths::spare_name};
  std::ranges::transform(parts_in(record), std::back_inserter(names), &SavedPart::file);
  return names;
}

}  // namespace

void write_record(const Record& record, WorkFolder& folder, const fs::path& path) {
  const fs::path draft = path / "draft";
  write_file(draft, encode(record));
  const File names(path, O_RDONLY | O_DIRECTORY);
  names.sync();
  fs::rename(draft, path / WorkFolder::record_name);
  names.sync();
  folder.keep(true);
  folder.clear_but(files_named_in(record));
}

Record read_record(const fs::path& folder) {
  return decode_record(File(folder / WorkFolder::record_name, O_RDONLY).head(highest<Index>));
}

void check_saved_parts(const Record& record, const fs::path& folder) {
  for (const SavedPart& part : parts_in(record)) require_file(folder / part.file, part.box.volume());
}

void require_file(const fs::path& file, Index least_bytes) {
  std::error_code error;
  if (fs::is_directory(file, error)) return;
  if (std::cmp_less(fs::file_size(file, error), least_bytes) || error)
    refuse({}, "it is damaged: {} is missing or cut short", file.string());
}

}  // namespace slabflow
