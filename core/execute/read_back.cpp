#include "core/execute/read_back.hpp"

#include "core/base/checksum.hpp"

namespace slabflow {

void check_written(const PassContext& run, const Journal& journal, const Root& root, const BoxSet& boxes,
                   uint64_t checksum) {
  const Communicator& comm = run.rank.comm;
  const Root::ToFile& file = root.kind.as<Root::ToFile>();
  const SavedArray& array = root.saved_in(run.graph);
  const Coords granule = array.chunk.empty() ? Coords::filled(array.shape.size(), 1) : array.chunk;
  StickyError error;
  uint64_t sum = 0;
  for (const Box& box : boxes) {
    if (box.empty()) continue;
    const BoxGrid pieces(box, contiguous_cell(box.shape(), granule, run.plan.staging_bytes / bytes_of(array.dtype)));
    HostArray room(array.dtype, pieces[0].shape());
    for (Index number = comm.rank(); number < round_up(pieces.size(), comm.size()); number += comm.size()) {
      const View piece =
          View::dense(room.view().data, array.dtype, number < pieces.size() ? pieces[number] : Box::whole({0}));
      run.sinks[file.output]->read_back(file.entry, piece, error);
      if (!piece.box.empty() && !error.failed()) sum += unify_nans_and_sum(piece, array.shape);
    }
  }
  const bool is_unreadable = comm.all_reduce(error.failed() ? 1 : 0, Combine::max) == 1;
  if (comm.wrapping_sum(sum) == checksum && !is_unreadable) return;
  throw DamagedCheckpoint(journal.folder(), fmt::format("what the stopped run wrote of '{}' for {} {}", array.name,
                                                        run.graph.outputs[file.output].spec.path.string(),
                                                        is_unreadable ? "cannot be read back" : "has changed since"))
      .agreed();
}

}  // namespace slabflow
