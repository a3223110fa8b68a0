// What a run has done, in terms of whole arrays, so that any ranks with any plan can go on from it.
//
// A Record is the content of a checkpoint. The `records` of a loop are something else: the values that a job has the
// loop keep from its rounds.
#pragma once

#include "core/checkpoint/identity.hpp"
#include "core/data/progress.hpp"
#include "core/publish/outputs.hpp"

namespace slabflow {

struct LoopProgress {
  struct State {
    /// The value of a scalar, or the checksum of an array. It is empty if the array was not saved.
    std::vector<Index> words;
    std::vector<SavedPart> parts;

    /// Counts the saved entries of a loop's record, whose parts lie in the order of the entries.
    Index entries() const { return parts.empty() ? 0 : parts.back().box.hi[0]; }
  };

  Index rounds = 0;
  bool finished = false;
  bool converged = false;
  std::vector<State> states;
  /// The loop's records by name. One that is kept in a store has its entries so far, and one that goes to an output has
  /// only their checksum.
  std::map<std::string, State> records{};
};

struct Record {
  Identity identity;
  bool force = false;
  /// Grows with each checkpoint and each set of files that is saved. It is 0 until the first checkpoint.
  Index serial = 0;
  /// The rough share of the work that is done, from 0 to 1.
  double share = 0;
  std::map<std::string, RootProgress> roots;
  std::map<std::string, LoopProgress> loops;
  /// Only rank 0 has the sinks' states.
  std::vector<OutputProgress> outputs;
  /// False if release 0.1.0 wrote the record. That release gave other values to the inputs and steps in
  /// Graph::changed_since_0_1_0. Checkpoints store the members under these names, so none may be renamed.
  bool is_corrected = false;
};

using Scalars = std::vector<std::pair<std::string, HostArray>>;

/// Marks a complete output as a job's own.
struct Stamp {
  Identity identity;
  bool force = false;
  /// The output's fingerprint when it was stamped.
  uint64_t file = 0;
  Scalars scalars;
};

std::string encode(const Record& record);
std::string encode(const Stamp& stamp);
/// These throw UserError, without a place, for bytes that are damaged or of a later format.
Record decode_record(std::string_view bytes);
Stamp decode_stamp(std::string_view bytes);

}  // namespace slabflow
