#include "core/machine/placement.hpp"

#include <gmock/gmock.h>

#include "core/base/box_set.hpp"
#include "core/plan/split.hpp"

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

TEST(Placement, RanksPerNodeCountOnlyIfTheyAreEvenAndConsecutive) {
  const auto of = [](std::initializer_list<int> nodes) {
    std::vector<Placement::Rank> ranks;
    for (const int node : nodes) ranks.push_back({"x", node, {0}, {}});
    return Placement(ranks).ranks_per_node();
  };
  EXPECT_EQ(of({0, 0, 2, 2}), 2);
  EXPECT_EQ(of({0, 1, 0, 1}), 1);
  EXPECT_EQ(of({0, 0, 2}), 1);
}

TEST(Placement, NeighbouringBoxesShareANode) {
  const Coords ones{1, 1};
  const Split split = Split({131072, 131072}, 1024, ones, ones, {512, 512}).grouped(4);
  ASSERT_EQ(split.grid(), (Coords{32, 32}));
  BoxSet all;
  for (int node = 0; node < 256; ++node) {
    BoxSet own;
    for (int rank = 4 * node; rank < 4 * node + 4; ++rank) own.push_back(split.part(rank).value());
    ASSERT_EQ(coalesced(own).size(), 1);
    EXPECT_EQ(all.emplace_back(coalesced(own)[0]).shape(), (Coords{8192, 8192}));
  }
  EXPECT_THAT(without({Box::whole({131072, 131072})}, all), testing::IsEmpty());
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
