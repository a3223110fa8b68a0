#include "core/machine/placement.hpp"

#include <gmock/gmock.h>

#include "core/base/box_set.hpp"

namespace slabflow::test {
namespace {

using testing::ElementsAre;

TEST(Placement, RanksTakeGpusOfTheirOwnHoweverTheyAreShown) {
  EXPECT_THAT(choose_gpus({{"a", "b"}, {"a", "b"}, {"a", "b"}}), ElementsAre(0, 1, 0));
  EXPECT_THAT(choose_gpus({{"a"}, {"b"}, {}}), ElementsAre(0, 0, -1));
  EXPECT_THAT(choose_gpus({{"a", "b"}, {"c", "d"}, {"a", "b"}, {"c", "d"}}), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(choose_gpus({{"a", "b"}, {"a"}}), ElementsAre(1, 0));
}

TEST(Placement, SharingCountsWithinANode) {
  const Placement apart({{"x", 0, {0, 1}, {"a"}}, {"y", 1, {0, 1}, {"a"}}});
  EXPECT_EQ(apart.most_on_one_gpu(), 1);
  EXPECT_FALSE(apart.shares_cores(2));
  EXPECT_THAT(apart.warnings(), testing::IsEmpty());
  const Placement crowded({{"x", 0, {0}, {"a"}}, {"x", 0, {0}, {"a"}}, {"x", 0, {1, 2, 3}, {"b"}}});
  EXPECT_EQ(crowded.most_on_one_gpu(), 2);
  EXPECT_TRUE(crowded.shares_cores(1));
}

TEST(BoxSets, TheFirstCellsAreThoseAndNoOthers) {
  const BoxGrid grid({{1, 2, 0}, {6, 9, 5}}, {2, 3, 2}, {0, 0, 0});
  BoxSet cells;
  for (Index count = 0; count <= grid.size(); cells.push_back(grid[std::min(count++, grid.size() - 1)])) {
    EXPECT_THAT(without(cells, first_cells(grid, count)), testing::IsEmpty());
    EXPECT_THAT(without(first_cells(grid, count), coalesced(cells)), testing::IsEmpty());
    EXPECT_LE(coalesced(cells).size(), 3);
  }
}

}  // namespace
}  // namespace slabflow::test
