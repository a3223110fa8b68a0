// What a run has done, in terms of whole arrays, so that any ranks with any plan can go on from it.
#pragma once

#include "core/run/resume/box_set.hpp"
#include "core/run/resume/identity.hpp"

namespace slabflow {

/// A file beside the record, with a box of an array or some rows of a table.
struct SavedPart {
  std::string file;
  Box box;
};

/// Of a reduction's round, a gather or a saved array, outside any loop.
struct RootProgress {
  BoxSet done;
  bool complete = false;
  /// Over the boxes that are done: the reduction's state, the gathered array, or the checksum.
  std::vector<Index> words;
  /// A table's. They are all that it has if `has_rows`.
  std::vector<SavedPart> rows;
  bool has_rows = false;
  Index row_count = 0;
};

struct LoopProgress {
  struct State {
    /// A scalar, or an array's checksum. Empty if the array was not saved.
    std::vector<Index> words;
    std::vector<SavedPart> parts;
  };

  Index rounds = 0;
  bool finished = false;
  bool converged = false;
  std::vector<State> states;
};

struct OutputProgress {
  std::string sink;
  Index bytes = 0;  ///< the least that the unfinished file has
  /// An empty file beside it, which goes if any run begins it afresh. The output that has the record needs none.
  std::string mark{};
};

struct Record {
  Identity identity;
  bool force = false;
  Index serial = 0;
  double share = 0;  ///< of the work, roughly
  std::map<std::string, RootProgress> roots;
  std::map<std::string, LoopProgress> loops;
  /// Only rank 0 has the sinks' states.
  std::vector<OutputProgress> outputs;
  /// Its run has the corrections that came after release 0.1.0.
  bool is_corrected = false;
};

using Scalars = std::vector<std::pair<std::string, HostArray>>;

/// Marks a complete output as a job's own.
struct Stamp {
  Identity identity;
  bool force = false;
  uint64_t file = 0;  ///< its fingerprint
  Scalars scalars;
};

std::string encode(const Record& record);
std::string encode(const Stamp& stamp);
/// These throw UserError, without a place, for bytes that are damaged or of a later format.
Record decode_record(std::string_view bytes);
Stamp decode_stamp(std::string_view bytes);

/// Names a node by its step, so that the name outlasts changes to how graphs are numbered.
std::string key_of(const Graph& graph, NodeId id);

}  // namespace slabflow
