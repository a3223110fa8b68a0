// Arrays on their way between Python and the engine, by DLPack and without a copy.
#pragma once

#include <nanobind/ndarray.h>

#include "core/base/bound_array.hpp"
#include "core/data/caller_array.hpp"
#include "core/graph/graph.hpp"

namespace slabflow::python {

namespace nb = nanobind;

using Given = nb::ndarray<nb::ro>;

/// What is known of an array before it is computed.
struct Description {
  BoundArray array;  ///< with each open length at its bound
  std::vector<bool> is_open{};
  bool is_constant = false;

  /// The same for descriptions that give the same graph. Nothing if it has a list of coordinates.
  std::optional<std::string> key() const;

  static Description of(const Node& node);
  /// Throws UserError if the engine cannot take it.
  static Description of(const Given& given);
};

/// Throws UserError if the engine cannot take it.
CallerArray caller_array(const Given& given);

/// An object with `__dlpack__`, which is also a buffer if the memory is the host's. It keeps `owner` alive.
nb::object exported(const View& view, int gpu, std::shared_ptr<void> owner);
nb::object exported(HostArray array);

/// The `gpu` of memory that is on the host.
inline constexpr int no_gpu = -1;

}  // namespace slabflow::python
