// A priority queue for a flood, which never goes back to a lower key.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "slabflow/element.hpp"

namespace slabflow {

/// An entry waits in the bucket of the highest bit in which its key differs from the last that was taken.
template <class Key>
class RadixHeap {
 public:
  struct Entry {
    Key key;
    uint32_t place;
  };

  bool empty() const { return size_ == 0; }

  /// The key may not be below the last that was taken.
  void push(Entry entry) {
    bucket_of(entry).push_back(entry);
    ++size_;
  }

  /// Takes an entry with the least key.
  Entry pop() {
    if (buckets_[0].empty()) {
      std::vector<Entry>& next = *std::ranges::find_if(buckets_, [](const auto& bucket) { return !bucket.empty(); });
      last_ = std::ranges::min(next, {}, &Entry::key).key;
      for (const Entry& entry : next) bucket_of(entry).push_back(entry);
      next.clear();
    }
    const Entry entry = buckets_[0].back();
    buckets_[0].pop_back();
    --size_;
    return entry;
  }

 private:
  std::vector<Entry>& bucket_of(const Entry& entry) {
    return buckets_[std::bit_width(static_cast<BitsOf<Key>>(entry.key ^ last_))];
  }

  std::array<std::vector<Entry>, 8 * sizeof(Key) + 1> buckets_;
  Key last_ = lowest<Key>;
  size_t size_ = 0;
};

}  // namespace slabflow
