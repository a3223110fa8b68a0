#include "core/data/progress.hpp"

namespace slabflow {

DamagedCheckpoint::DamagedCheckpoint(const std::filesystem::path& folder, const std::string& cause)
    : UserError(fmt::format("the checkpoint in {} is damaged{}{}; to start afresh, run without --resume",
                            folder.string(), cause.empty() ? "" : ": ", cause)) {}

void check_length(const std::filesystem::path& folder, const SavedPart& part, Index element_bytes) {
  std::error_code missing;
  if (static_cast<Index>(std::filesystem::file_size(folder / part.file, missing)) < part.box.volume() * element_bytes)
    throw DamagedCheckpoint(folder);
}

BoxSet gathered(const Communicator& comm, const BoxSet& own, int axes) {
  std::vector<Index> words;
  for (const Box& box : own) {
    words.push_back(0);  // so that a box with no axes counts too
    words.insert(words.end(), box.lo.begin(), box.lo.end());
    words.insert(words.end(), box.hi.begin(), box.hi.end());
  }
  BoxSet all;
  for (const std::vector<Index>& of_rank : comm.all_gather(words)) {
    for (std::span rest(of_rank); !rest.empty(); rest = rest.subspan(1 + 2 * axes))
      all.push_back({Coords(rest.subspan(1, axes)), Coords(rest.subspan(1 + axes, axes))});
  }
  return all;
}

}  // namespace slabflow
