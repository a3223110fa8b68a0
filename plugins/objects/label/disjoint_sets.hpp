// Union-find over the numbers from 0 on.
#pragma once

#include <cstdint>
#include <span>

namespace slabflow {

/// Each entry of `parents` starts as its own position. The root of a set is always its least member.
struct DisjointSets {
  std::span<uint32_t> parents;

  uint32_t root_of(uint32_t member) const {
    while (parents[member] != member) member = parents[member] = parents[parents[member]];
    return member;
  }

  void join(uint32_t a, uint32_t b) const {
    a = root_of(a);
    b = root_of(b);
    parents[a > b ? a : b] = a > b ? b : a;
  }
};

}  // namespace slabflow
