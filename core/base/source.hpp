// How core reads arrays. The formats are in io/.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.hpp"
#include "core/base/host_array.hpp"
#include "core/base/region.hpp"
#include "core/base/remark.hpp"
#include "core/base/team.hpp"

namespace slabflow {

/// How stored numbers stand for physical ones.
struct Packing {
  std::optional<HostArray> scale;
  std::optional<HostArray> offset;
  std::vector<HostArray> missing;
  /// A missing value that the format implies, and the file does not state.
  std::optional<HostArray> default_fill;
  /// The stored integers are to be read with this signedness instead of their own.
  std::optional<bool> is_unsigned;
  /// What lies outside these is missing. They bound the stored numbers, unless `range_is_scaled`.
  std::optional<HostArray> valid_min;
  std::optional<HostArray> valid_max;
  bool range_is_scaled = false;
  /// Formulas in `x` that are applied last, one after another, in float64.
  std::vector<std::string> calibrations;

  /// The type that elements of the type `stored` are read as.
  DType type_read(DType stored) const;
  /// What an element is read as that holds this number. A number that none can hold stays as it is.
  HostArray as_read(const HostArray& number, DType stored) const;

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
  /// For a stack, the file of each position along the first axis.
  std::vector<std::string> frames;
  std::vector<Remark> remarks;
  /// Another program may append to its files during the run. The array is what they held when it was opened.
  bool may_grow = false;
  /// Release 0.1.0 read other values from it, so a checkpoint of that release cannot be continued.
  bool is_corrected = false;

  /// Adds a remark, unless the same was said of another place or there are very many.
  void remark(Remark::Kind kind, std::string place, std::string text);
  /// Takes over what holds for an array because it holds for a part: its files, remarks and needs.
  void include(const SourceInfo& part);
};

/// Of the files of one source, a rank keeps this many open.
inline constexpr Index most_open_files = 32;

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

/// An input's `decode`: left out, true, false or all.
enum class Decoding { unstated, cf, none, all };

struct InputAddress {
  std::string file;     ///< or a pattern
  std::string dataset;  ///< may be empty
  TextOptions text{};
  Decoding decoding = Decoding::unstated;  ///< decides what goes into the Packing

  auto operator<=>(const InputAddress&) const = default;
};

class SourceOpener {
 public:
  virtual ~SourceOpener() = default;
  /// Reads no array data, unless the file is text. Throws UserError.
  virtual std::shared_ptr<Source> open(const InputAddress& address, const Team& team) const = 0;
};

/// Splits `file:dataset` at the last colon that leaves the name of an existing file, or else at `:/`.
InputAddress split_address(const std::string& text);

}  // namespace slabflow
