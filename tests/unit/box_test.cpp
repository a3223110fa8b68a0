#include <gtest/gtest.h>

#include "core/plan/split.hpp"

namespace slabflow::test {
namespace {

/// Whether the boxes cover `whole`, and no element twice.
bool tile(const std::vector<Box>& boxes, const Box& whole) {
  Index volume = 0;
  for (size_t i = 0; i < boxes.size(); ++i) {
    volume += boxes[i].volume();
    if (!whole.contains(boxes[i])) return false;
    for (size_t j = 0; j < i; ++j) {
      if (!intersection(boxes[i], boxes[j]).empty()) return false;
    }
  }
  return volume == whole.volume();
}

TEST(Boxes, ADifferenceAndTheIntersectionMakeUpTheBox) {
  const Box box{{0, 0, 0}, {4, 5, 6}};
  for (const Box& other : {Box{{1, 1, 1}, {2, 3, 4}}, Box{{-2, 3, 0}, {2, 9, 6}}, Box{{4, 0, 0}, {7, 5, 6}}, box}) {
    std::vector<Box> parts = difference(box, other);
    parts.push_back(intersection(box, other));
    EXPECT_TRUE(tile(parts, box));
  }
}

TEST(Boxes, AGridCutsAtMultiplesOfItsCell) {
  const BoxGrid grid({{3}, {10}}, {4}, {0});
  ASSERT_EQ(grid.size(), 3);
  EXPECT_EQ(grid[0], (Box{{3}, {4}}));
  EXPECT_EQ(grid[2], (Box{{8}, {10}}));
}

TEST(Boxes, RanksShareAnArrayInWholeGranules) {
  const Coords granule{1, 8, 8};
  for (const Coords& shape : {Coords{100, 30, 30}, Coords{2, 500, 9}, Coords{1, 3, 3}}) {
    for (const int ranks : {1, 2, 7, 12, 64}) {
      const Split split(shape, ranks, granule, granule);
      std::vector<Box> parts;
      for (int rank = 0; rank < ranks; ++rank) {
        if (const std::optional<Box> part = split.part(rank)) parts.push_back(*part);
      }
      EXPECT_TRUE(tile(parts, Box::whole(shape))) << describe(shape) << " on " << ranks;
      for (const Box& part : parts) EXPECT_EQ(part.lo[1] % 8 + part.lo[2] % 8, 0);
    }
  }
}

TEST(Boxes, FurtherAxesAreSplitOnlyWhenTheFirstIsTooShort) {
  const Coords ones{1, 1};
  EXPECT_EQ(Split({400, 400}, 8, ones, ones).grid(), Coords({8, 1}));
  EXPECT_EQ(Split({2, 400}, 8, ones, ones).grid(), Coords({2, 4}));
}

}  // namespace
}  // namespace slabflow::test
