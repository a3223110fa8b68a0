// What a run has done, in terms of whole arrays, so that any ranks with any plan can go on from it.
#pragma once

#include "core/checkpoint/identity.hpp"
#include "core/data/progress.hpp"
#include "core/publish/outputs.hpp"

namespace slabflow {

struct LoopProgress {
  struct State {
    /// A scalar, or an array's checksum. Empty if the array was not saved.
    std::vector<Index> words;
    std::vector<SavedPart> parts;

    /// Of a record, whose parts are in the order of its entries.
    Index entries() const { return parts.empty() ? 0 : parts.back().box.hi[0]; }
  };

  Index rounds = 0;
  bool finished = false;
  bool converged = false;
  std::vector<State> states;
  /// By name: the entries so far of a record that is kept, or just their checksum where they go to an output.
  std::map<std::string, State> records{};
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

}  // namespace slabflow
