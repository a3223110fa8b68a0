#include "core/session/earlier_run.hpp"

#include "core/base/hash.hpp"
#include "core/checkpoint/record_file.hpp"
#include "core/checkpoint/stamps.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

void check_record(const Record& record, const fs::path& folder, const Graph& graph, const Identity& identity) {
  if (const std::optional<std::string> change = identity.change_since(record.identity))
    refuse({}, "{} since it was taken", *change);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const OutputPaths paths(graph.outputs[i].spec);
    require_file(paths.partial, record.outputs.at(i).bytes);
    if (!fs::exists(paths.folder / record.outputs[i].mark))
      refuse({}, "another run has begun {} again", graph.outputs[i].spec.path.string());
  }
  check_saved_parts(record, folder);
}

}  // namespace

fs::path checkpoint_folder(const Job& job, const Graph& graph) {
  if (!graph.outputs.empty()) return OutputPaths(graph.outputs[0].spec).folder;
  // The tasks of an array differ only in their params.
  uint64_t params = 0;
  for (const Tree& param : job.params.items)
    params = param.is_list() ? param.hash(params) : hash_of(param.text, params);
  return hidden_beside(fs::absolute(fs::path(job.file).filename()), fmt::format("{:016x}.unfinished", params));
}

EarlierRun::EarlierRun(const Job& job, const Graph& graph, const Identity& identity) {
  const auto own_stamp = [&](const fs::path& file, const fs::path& destination) {
    std::optional<Stamp> found = stamp_on(file, destination);
    const std::optional<std::string> difference = found ? identity.change_since(found->identity) : std::nullopt;
    if (difference) change = difference;
    return difference ? std::nullopt : found;
  };
  for (const Output& output : graph.outputs) {
    const OutputPaths paths(output.spec);
    stamp = own_stamp(paths.partial, paths.destination);
    published.push_back(!stamp);
    if (!stamp) stamp = own_stamp(paths.destination, paths.destination);
    if (!stamp) break;
  }
  const fs::path folder = checkpoint_folder(job, graph);
  if (std::error_code unreadable; stamp || !fs::exists(folder / WorkFolder::record_name, unreadable)) return;
  try {
    record = read_record(folder);
    was_forced = record->force;
    if (record->is_corrected || graph.changed_since_0_1_0.empty() || record->identity.job != identity.job) {
      check_record(*record, folder, graph, identity);
    } else {
      outdated = fmt::format("the release that took the checkpoint may have given '{}' wrong values",
                             graph.changed_since_0_1_0[0]);
      record.reset();
    }
  } catch (const std::exception& error) {
    refuse({job.file},
           "cannot resume from the checkpoint in {}: {}; to start afresh, run without --resume, or submit with --force",
           folder.string(), error.what());
  }
}

void EarlierRun::refuse_to_replace(const std::vector<std::string>& existing) const {
  if (existing.empty() || stamp || was_forced) return;
  throw UserError(existing[0] + (change ? fmt::format(" ({} since it was made)", *change) : ""));
}

}  // namespace slabflow
