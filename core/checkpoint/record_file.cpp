#include "core/checkpoint/record_file.hpp"

#include <fcntl.h>

namespace slabflow {

namespace {

namespace fs = std::filesystem;

std::vector<std::string> files_named_in(const Record& record) {
  std::vector<std::string> names{WorkFolder::record_name, OutputPaths::partial_name, OutputPaths::spare_name};
  for (const auto& [key, root] : record.roots)
    std::ranges::transform(root.rows, std::back_inserter(names), &SavedPart::file);
  for (const auto& [key, loop] : record.loops) {
    for (const LoopProgress::State& state : loop.states)
      std::ranges::transform(state.parts, std::back_inserter(names), &SavedPart::file);
  }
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
  for (const auto& [key, root] : record.roots) {
    for (const SavedPart& part : root.rows) require_file(folder / part.file, part.box.volume());
  }
  for (const auto& [key, loop] : record.loops) {
    for (const LoopProgress::State& state : loop.states) {
      for (const SavedPart& part : state.parts) require_file(folder / part.file, part.box.volume());
    }
  }
}

void require_file(const fs::path& file, Index least_bytes) {
  std::error_code error;
  if (std::cmp_less(fs::file_size(file, error), least_bytes) || error)
    refuse({}, "it is damaged: {} is missing or cut short", file.string());
}

}  // namespace slabflow
