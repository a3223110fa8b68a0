// local_thickness, in three steps. A "square" is a squared distance.
//
// 1. The distance transform gives each element the square of the largest ball around it that fits its object.
// 2. Ridge drops each ball that lies inside the ball of a neighbour.
// 3. PaintBalls gives each element the greatest square among the remaining balls that hold it.
#pragma once

#include <mutex>
#include <unordered_map>

#include "plugins/objects/tiling.hpp"

namespace slabflow {

struct LocalThickness {
  static Schema schema();
  LocalThickness(const Request& request, Signature& signature);
};

/// The elements whose squared distance from a centre is below some square.
class Balls {
 public:
  explicit Balls(const Request& request);

  /// It rounds as the distance transform does, so that no ball holds its nearest zero.
  double square_of(const Point& offset) const;
  /// How far a ball reaches along an axis from this offset, within the array's length. -1 if the offset is outside.
  Index reach(double square, Point offset, int axis) const;

 private:
  int ndim_;
  Point shape_;
  std::array<double, max_axes> spacing_{};
};

/// Keeps the squared distances of the balls that matter, and puts -1 for one that lies in a neighbour's ball.
class Ridge {
 public:
  static Schema schema();
  Ridge(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  /// The number of squares that a GPU's table has room for, with blocks of this shape.
  Index table_room(const Index* shape) const;
  /// For each set of axes as bits, the greatest square in a ball as seen from one step along those axes.
  using Farthest = std::vector<double>;
  Farthest farthest_in(double square, int ndim) const;
  template <class T>
  void mark(const Block& input, const Block& output) const;

  Array input_;
  Balls balls_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<double, Farthest> known_;
};

/// Sends each ball of a ridge to the tiles that it touches. Each tile paints its balls, the greatest first.
class PaintBalls final : public KeyedOperation {
 public:
  static Schema schema();
  PaintBalls(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  static void finish(const Outcome& /*outcome*/) {}

  int shuffles() const override { return 1; }
  KeyRange keys_for(const Block& box) const override { return tiling_.numbers_in(box); }
  Index summary_bytes(Index most, ResultSet used) const override;
  std::optional<Index> finish_summary(const Call& /*call*/) const override { return 0; }

 private:
  /// The part of the array that a ball may touch.
  PointBox box_of(const Point& centre, double square) const;
  template <class T>
  void send(const Block& ridge, RowEmitter& emitter) const;
  template <class T>
  void paint(const Block& ridge, const Block& output, const KeyGroup& group) const;

  Balls balls_;
  Tiling tiling_;
  Index most_elements_;
};

}  // namespace slabflow
