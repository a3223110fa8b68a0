// How core reads arrays. The formats are in io/.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.hpp"
#include "core/base/host_array.hpp"

namespace slabflow {

/// How stored numbers stand for physical ones, by the CF conventions.
struct Packing {
  std::optional<HostArray> scale;
  std::optional<HostArray> offset;
  std::vector<HostArray> missing;
  /// The stored integers are to be read with this signedness instead of their own.
  std::optional<bool> is_unsigned;
};

struct SourceInfo {
  DType dtype = SLABFLOW_BOOL;
  Coords shape;
  /// Reading costs least in whole boxes of this shape; all ones if it makes no difference.
  Coords chunk;
  /// What the format holds in host memory while it reads, whatever the number of threads.
  Index buffer_bytes = 0;
  Packing packing;
  std::string dataset;
  /// Every file that holds a part of the array.
  std::vector<std::filesystem::path> files;
};

class Source {
 public:
  virtual ~Source() = default;
  virtual const SourceInfo& info() const = 0;
  /// Fills a dense buffer. Any number of threads may call it at once.
  virtual void read(const Region& region, std::byte* to) const = 0;
};

class SourceOpener {
 public:
  virtual ~SourceOpener() = default;
  /// Reads no array data, and needs no MPI. `dataset` may be empty. Throws UserError.
  virtual std::shared_ptr<Source> open(const std::string& file, const std::string& dataset) const = 0;
};

}  // namespace slabflow
