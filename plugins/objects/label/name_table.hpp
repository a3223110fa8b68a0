#pragma once

#include <bit>
#include <vector>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// A number for each name of a component, found in constant time. No name is negative.
class NameTable {
 public:
  explicit NameTable(size_t most_names)
      : shift_(std::countl_zero(2 * most_names + 1)), entries_(size_t{1} << (64 - shift_)) {}

  /// Gives the name this number unless it has one, and returns the one that it has.
  Index insert(Index name, Index number) {
    Entry& entry = entries_[place_of(name)];
    if (entry.name < 0) entry = {name, number};
    return entry.number;
  }

  Index at(Index name) const {
    const Entry& entry = entries_[place_of(name)];
    if (entry.name < 0) throw std::logic_error("a component at a seam is unknown");
    return entry.number;
  }

 private:
  struct Entry {
    Index name = -1;
    Index number = 0;
  };

  size_t place_of(Index name) const {
    size_t place = static_cast<uint64_t>(name) * golden_gamma >> shift_;
    while (entries_[place].name >= 0 && entries_[place].name != name) place = (place + 1) & (entries_.size() - 1);
    return place;
  }

  int shift_;
  std::vector<Entry> entries_;
};

}  // namespace slabflow
