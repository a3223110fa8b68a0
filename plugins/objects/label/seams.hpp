// Joins the components of tiles into objects, in a number of shuffles that depends only on the array's shape.
//
// A component is named by the flat index of its first element, and an object by the least name in it. Tiles form a
// tree: a group of level n spans 2^n tiles along each connected axis.
//
// 1. The two layers at each seam meet, and give the pairs of components that touch.
// 2. Going up, each group joins what touches inside it. Only components at its outer seams go further.
// 3. An object that reaches no outer seam is complete. It gets its value: its number, or the sum of its weights.
// 4. Going down, each group hands the values to its parts, until the tiles have them.
#pragma once

#include "plugins/objects/label/components.hpp"
#include "plugins/objects/tiling.hpp"

namespace slabflow {

class SeamMerge : public KeyedOperation {
 public:
  int shuffles() const override { return down(0) + 1; }
  void regroup(int shuffle, const KeyGroup& group, RowEmitter& later, Index& length) const override;
  KeyRange keys_for(const Block& box) const override { return tiling_.numbers_in(box); }
  bool is_counted(int shuffle) const override { return shuffle == numbering(); }

 protected:
  /// If it `numbers` the objects, their values count from 1 in the order of their names. The values are handed down
  /// only if the job uses the operation's result 0.
  SeamMerge(const Array& input, const Connectivity& connectivity, AxisFlags wraps, bool numbers);
  ~SeamMerge() = default;

  const Connectivity& connectivity() const { return connectivity_; }
  const Tiling& tiling() const { return tiling_; }
  AxisFlags wraps() const { return wraps_; }

  /// Emits the rows for a tile's seams and components. The caller must have set each component's value to its weight.
  void emit_tile(const Point& tile, TileComponents& components, RowEmitter& emitter) const;
  /// Replaces each weight with the value of the component's object.
  void read_values(const Point& tile, TileComponents& components, const RowReader& reader) const;

 private:
  /// The numbers of the shuffles, in their order: the seams, each level going up, the numbering, and each level going
  /// down.
  static constexpr int seams = 0;
  static int up(int level) { return level; }
  int numbering() const { return levels_ + 1; }
  int down(int level) const { return 2 * levels_ + 2 - level; }

  /// The tile beyond a seam, if there is one.
  std::optional<Point> neighbour(const Point& tile, const Point& step) const;
  Index group_of(Point tile, int level) const;
  /// Gives the shape of a tile's layer at a seam. It has a margin of one element, so that no step to a neighbour leaves
  /// it.
  Point padded_shape(const Point& tile, const Point& step) const;

  void match_layers(const KeyGroup& group, RowEmitter& later) const;
  void join_group(int level, const KeyGroup& group, RowEmitter& later) const;
  /// The names ascend, and are those of the objects that one group of this level has completed.
  void ask_for_numbers(int level, std::span<const Index> names, RowEmitter& later) const;
  void give_numbers(const KeyGroup& group, RowEmitter& later, Index& count) const;
  void hand_down(int level, const KeyGroup& group, RowEmitter& later) const;

  Connectivity connectivity_;
  std::vector<Point> steps_;
  AxisFlags wraps_;
  bool numbers_;
  Tiling tiling_;
  int levels_ = 1;
};

}  // namespace slabflow
