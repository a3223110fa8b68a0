// label, fill_holes, clear_border and remove_small_objects.
#pragma once

#include "plugins/objects/seams.hpp"

namespace slabflow {

enum class Purpose { label, fill_holes, clear_border, remove_small_objects };

/// Finds the components of each tile twice: once to join them across seams, and once to paint them.
class Labelling : public SeamMerge {
 public:
  static Schema schema_of(Purpose purpose);
  Labelling(Purpose purpose, const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  void finish(const Outcome& outcome) const;

 protected:
  ~Labelling() = default;

 private:
  /// Sets each component's value to its size, or to the number of its runs at the array's border.
  void weigh(const Point& tile, TileComponents& components) const;
  template <class T>
  void paint(const Block& output, TileComponents& components) const;

  Purpose purpose_;
  Index min_size_;
};

template <Purpose Which>
struct LabellingFor final : Labelling {
  static Schema schema() { return schema_of(Which); }
  LabellingFor(const Request& request, Signature& signature) : Labelling(Which, request, signature) {}
};

}  // namespace slabflow
