// Union-find over the numbers from 0 on.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace slabflow {

/// Each entry of `parents` starts as its own position. The root of a set is always its least member.
struct DisjointSets {
  std::span<uint32_t> parents;

  uint32_t root_of(uint32_t member) const {
    while (parents[member] != member) member = parents[member] = parents[parents[member]];
    return member;
  }

  /// Rem's algorithm, which climbs both paths at once and stops where they meet.
  void join(uint32_t a, uint32_t b) const {
    while (parents[a] != parents[b]) {
      if (parents[a] < parents[b]) std::swap(a, b);
      a = std::exchange(parents[a], parents[b]);
    }
  }
};

}  // namespace slabflow
