// label, fill_holes, clear_border and remove_small_objects.
#pragma once

#include "plugins/objects/label/seams.hpp"

namespace slabflow {

enum class Purpose { label, fill_holes, clear_border, remove_small_objects };

/// On the CPU it finds the components of each tile twice: once to join them across seams, and once to paint them. On a
/// GPU, the summary holds the mask of the whole array, which runs.cuh labels at once.
class Labelling : public SeamMerge {
 public:
  static Schema schema_of(Purpose purpose);
  Labelling(Purpose purpose, const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  void finish(const Outcome& outcome) const;

  Index summary_bytes(Index most, ResultSet used) const override;
  Index cleared_bytes(const Summary& summary) const override;
  std::optional<Index> finish_summary(const Call& call) const override;

 protected:
  ~Labelling() = default;

 private:
  /// Sets each component's value to its size, or to the number of its runs at the array's border.
  void weigh(const Point& tile, TileComponents& components) const;
  template <class T>
  void paint(const Block& output, TileComponents& components) const;
  /// The weight from which an object is large, or reaches the border.
  uint32_t enough_weight() const;

  Purpose purpose_;
  Point bound_;
  Index min_size_;
};

template <Purpose Which>
struct LabellingFor final : Labelling {
  static Schema schema() { return schema_of(Which); }
  LabellingFor(const Request& request, Signature& signature) : Labelling(Which, request, signature) {}
};

}  // namespace slabflow
