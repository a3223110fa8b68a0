// Keyed state: a reduction whose state is a table that lies across ranks.
//
// Its kernel emits rows, each a key and some words, into numbered shuffles. When the pass has ended, the runtime takes
// the shuffles in order. It brings all rows of a key to one rank and hands them to the operation, which emits into
// later shuffles. The rows of the last shuffle stay, and the kernels of the results read them by key. Rows that do not
// fit in memory wait in scratch, so only those of one key must fit at once.
#pragma once

#include <functional>

#include "slabflow/private/unstable.hpp"

namespace slabflow {

using RowWords = std::span<const Index>;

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
  /// Whether the job needs the result with this number.
  virtual bool is_used(int result) const = 0;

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
};

}  // namespace slabflow
