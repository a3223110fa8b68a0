// How core reads arrays. The formats are in io/.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.hpp"
#include "core/base/host_array.hpp"
#include "core/base/region.hpp"

namespace slabflow {

/// How stored numbers stand for physical ones, by the CF conventions.
struct Packing {
  std::optional<HostArray> scale;
  std::optional<HostArray> offset;
  std::vector<HostArray> missing;
  /// The stored integers are to be read with this signedness instead of their own.
  std::optional<bool> is_unsigned;

  bool operator==(const Packing&) const = default;
};

struct SourceInfo {
  DType dtype = SLABFLOW_BOOL;
  bool stored_as_half = false;
  Coords shape;
  /// Reading costs least in whole boxes of this shape; all ones if it makes no difference.
  Coords chunk;
  /// If chunks are decoded whole: the host memory that one takes.
  Index chunk_bytes = 0;
  /// What a thread needs beside that while it decodes.
  Index decoder_bytes = 0;
  /// Each rank has a box of it in memory, which is sent to the ranks that need it, and never read().
  bool distributed = false;
  Packing packing;
  std::string dataset;
  /// Every file that holds a part of the array.
  std::vector<std::filesystem::path> files;
};

/// How many threads may decode at once, and how many decoded chunks may be kept.
struct ReadAllowance {
  int decoders = 1;
  Index chunks = 1;
};

class Source {
 public:
  virtual ~Source() = default;
  virtual const SourceInfo& info() const = 0;
  /// Not while any thread reads.
  virtual void allow(const ReadAllowance& /*allowance*/) const {}
  /// Fills a dense buffer. Any number of threads may call it at once.
  virtual void read(const Region& region, std::byte* to) const = 0;
};

/// What a job says of a text file. Whatever it leaves out is found from the file.
struct TextOptions {
  std::optional<char> separator;  ///< a space stands for any run of blanks
  std::optional<char> decimal;
  std::optional<Index> skip_rows;

  auto operator<=>(const TextOptions&) const = default;
};

struct InputAddress {
  std::string file;     ///< or a pattern
  std::string dataset;  ///< may be empty
  TextOptions text{};
  bool decodes = true;  ///< the Packing will be applied

  auto operator<=>(const InputAddress&) const = default;
};

class SourceOpener {
 public:
  virtual ~SourceOpener() = default;
  /// Reads no array data, unless the file is text, and needs no MPI. Throws UserError.
  virtual std::shared_ptr<Source> open(const InputAddress& address) const = 0;
};

/// Splits `file:dataset` at the last colon that leaves the name of an existing file, or else at `:/`.
InputAddress split_address(const std::string& text);

}  // namespace slabflow
