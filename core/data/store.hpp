// A rank's share of an array that is kept between passes.
#pragma once

#include <optional>

#include "core/base/array_in_file.hpp"
#include "core/base/resources.hpp"
#include "core/data/mover.hpp"

namespace slabflow {

/// Something that boxes of an array can be read from, by many threads at once.
class BoxReader {
 public:
  virtual ~BoxReader() = default;
  /// The whole, if kernels can use it where it lies.
  virtual const View* in_backend() const { return nullptr; }
  /// Whether kernels may read this box where it lies, with the slack and the alignment that they count on.
  virtual bool lends(const Box& /*box*/) const { return in_backend() != nullptr; }
  /// Fills a dense buffer on the host. It is not for a holder that is in_backend().
  virtual void get(Mover& mover, const Box& box, std::byte* dense) const = 0;
  /// Fills a view in the back end's memory.
  void load(Mover& mover, const View& to) const;
};

class Store : public BoxReader {
 public:
  /// In scratch it claims all its room at once, unless it `grows` from its start on as it is written.
  Store(Device& device, Place place, DType dtype, const Box& held, const std::filesystem::path& scratch,
        bool grows = false);
  /// Over memory that someone else owns.
  Store(Place place, const View& view) : place_(place), view_(view) {}

  /// Makes it hold another box in the same memory, whose pages are then mapped already. The elements are lost. Gives
  /// false, and changes nothing, if it has no memory of its own or too little.
  bool reuse_for(const Box& held);

  const View* in_backend() const override { return place_ == Place::backend ? &view_ : nullptr; }
  void get(Mover& mover, const Box& box, std::byte* dense) const override;
  /// The reverses of get and load, for a store that is not on a GPU. Threads may write disjoint boxes at once.
  void put(Mover& mover, const Box& box, std::byte* dense);
  void save(Mover& mover, const View& from);

 private:
  ArrayInFile in_file() const { return {&*file_, 0, view_.dtype, view_.box.shape()}; }
  Box in_file(const Box& box) const;

  Place place_;
  View view_;
  Memory memory_;
  Index memory_bytes_ = 0;
  std::optional<File> file_;
};

}  // namespace slabflow
