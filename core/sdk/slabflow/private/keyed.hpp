// Keyed state: a reduction whose state is a table that lies across ranks.
//
// Its kernel emits rows, each a key and some words, into numbered shuffles. When the pass has ended, the runtime takes
// the shuffles in order. It brings all rows of a key to one rank and hands them to the operation, which emits into
// later shuffles. The rows of the last shuffle stay, and the kernels of the results read them by key. Rows that do not
// fit in memory wait in scratch, so only those of one key must fit at once.
//
// Rows are on the host. On a GPU, blocks instead add to a summary in the device's memory, which spills into rows only
// if ranks or checkpoints need those. Without a summary, the runtime takes the blocks to the CPU kernel.
#pragma once

#include <bitset>
#include <functional>
#include <optional>

#include "slabflow/private/unstable.hpp"

namespace slabflow {

using RowWords = std::span<const Index>;
using ResultSet = std::bitset<SLABFLOW_MAX_RESULTS>;

/// Gives the first `count` words, and moves `words` past them.
inline RowWords take_words(RowWords& words, Index count) {
  return std::exchange(words, words.subspan(count)).first(count);
}

/// The keys from `first` up to, but without, `end`. No key is negative.
struct KeyRange {
  Index first = 0;
  Index end = 0;

  bool empty() const { return end <= first; }
};

/// All rows of one key, in no particular order.
struct KeyGroup {
  Index key = 0;
  std::span<const RowWords> rows;
  /// In a counted shuffle, the sum of the first words of all rows with lower keys, on all ranks.
  Index before = 0;
};

class RowEmitter {
 public:
  /// Many threads may call it at once.
  virtual void emit(int shuffle, Index key, RowWords words) = 0;
  /// The results that the job needs.
  virtual ResultSet used() const = 0;

 protected:
  ~RowEmitter() = default;
};

class RowReader {
 public:
  /// Visits the keys in this range that have rows, ascending. Many threads may call it at once.
  virtual void for_each(KeyRange keys, const std::function<void(const KeyGroup&)>& body) const = 0;

 protected:
  ~RowReader() = default;
};

/// A rank's keyed state on its GPU, in a form of the operation's own. All lanes add to it at once.
struct Summary {
  std::byte* data = nullptr;
  Index bytes = 0;
  ResultSet used;  ///< the results that the job needs
};

/// What an operation with the pattern SLABFLOW_KEYED adds. Its state is one word, of which the greatest counts: a
/// length, such as the number of objects.
class KeyedOperation {
 public:
  virtual int shuffles() const = 0;
  /// Takes one key of a shuffle that is not the last. It may raise `length`.
  virtual void regroup(int /*shuffle*/, const KeyGroup& /*group*/, RowEmitter& /*later*/, Index& /*length*/) const {}
  /// The keys of the last shuffle that a box of a result reads. Only the block's origin and shapes are set.
  virtual KeyRange keys_for(const Block& box) const = 0;
  virtual bool is_counted(int /*shuffle*/) const { return false; }
  /// Puts one row in place of several of the first shuffle, and says whether it has. It may happen at any time.
  virtual bool combine(std::span<const RowWords> /*rows*/, std::vector<Index>& /*combined*/) const { return false; }

  /// How much of these bytes its summary takes, or 0 for none. It may depend only on the bounds of shapes.
  virtual Index summary_bytes(Index /*most*/, ResultSet /*used*/) const { return 0; }
  /// So many of the first bytes must be zero before the first block.
  virtual Index cleared_bytes(const Summary& summary) const { return summary.bytes; }
  /// A summary that cannot spill is for a single rank, and a resumed run makes it again.
  virtual bool can_spill() const { return false; }
  /// Emits the rows that the summary stands for. The call has no blocks.
  virtual void spill(const Call& /*call*/, RowEmitter& /*emitter*/) const {}
  /// The summary has seen the whole array. This makes it ready for the CUDA kernels of the results and gives the
  /// length, or gives nothing if it must spill after all. The call has no blocks.
  virtual std::optional<Index> finish_summary(const Call& /*call*/) const { return std::nullopt; }

 protected:
  ~KeyedOperation() = default;

  void declare_keyed(Signature& signature) const {
    signature->pattern = SLABFLOW_KEYED;
    signature.state(1, SLABFLOW_MERGE_MAX);
    unstable(signature).keyed = this;
  }
  /// These two are null in the call of a result, and in that of the reduction.
  static RowEmitter* emitter_of(const Call& call) { return static_cast<RowEmitter*>(unstable(call).emitter); }
  static const RowReader* reader_of(const Call& call) { return static_cast<const RowReader*>(unstable(call).reader); }
  /// Null if there is none. A CPU kernel that sees one is to take only what the CUDA kernel has left of its block.
  static const Summary* summary_of(const Call& call) { return static_cast<const Summary*>(unstable(call).summary); }
  /// Says that the summary has no room for some of the block, which the CPU kernel then gets too.
  static void leave_rest_to_cpu(const Call& call) { *unstable(call).leaves_rest = 1; }
};

}  // namespace slabflow
