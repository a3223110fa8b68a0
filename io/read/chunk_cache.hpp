#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/source.hpp"
#include "io/buffer.hpp"

namespace slabflow {

/// The decoded chunks of one input, which may lie in many files. Threads that want the same chunk decode it once.
class ChunkCache {
 public:
  /// An array's number, and a chunk's within it.
  using Key = std::pair<Index, Index>;
  using Decode = std::function<void(Buffer& chunk, DecodeBuffers&)>;

  /// Gives the number of the array with this name, which is the same whenever it is opened again.
  Index number_of(const std::string& array);
  /// Sets the limits and drops all chunks, so no thread may be using one.
  void allow(const ReadAllowance& allowance);

  /// Calls `use` with the chunk, after `decode` if it is not here. Neither may use this cache.
  void with_chunk(const Key& key, const Decode& decode, const std::function<void(const std::byte*)>& use);
  /// The bytes of all decoded chunks. A chunk that is decoded twice counts twice.
  std::atomic<Index> decoded_bytes = 0;

 private:
  struct Slot {
    Key key;
    Buffer chunk{};
    bool ready = false;
    int users = 0;
  };
  using Slots = std::list<Slot>;

  /// Takes a slot for a new chunk. It gives `slots_.end()` if all slots or all buffers are in use.
  Slots::iterator claim(const Key& key);
  void fill(Slots::iterator slot, const Decode& decode, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  ReadAllowance allowance_;
  std::map<std::string, Index> numbers_;
  Slots slots_;  ///< the one that was used longest ago comes first
  std::map<Key, Slots::iterator> by_key_;
  std::vector<DecodeBuffers> idle_buffers_;
  int decoding_ = 0;
};

}  // namespace slabflow
