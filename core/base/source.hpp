// How core reads arrays. The formats are in io/.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/annotation.hpp"
#include "core/base/file.hpp"
#include "core/base/format_options.hpp"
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
  /// The time that decoding a byte takes, where gzip takes 1.
  double decoding_cost = 1;
  Packing packing;
  /// It may have no axes. Coordinates may run on beyond the end of an axis.
  Annotation annotation;
  /// Its files differ in their packing, so each is decoded as it is read. The job's `missing` is applied too.
  bool is_decoded = false;
  std::string dataset;
  /// Every file that holds a part of the array.
  std::vector<std::filesystem::path> files;
  /// The files that are stacked or joined, in their order, and about the box that each holds.
  std::vector<std::string> frames;
  Coords frame_shape;
  std::vector<Remark> remarks;
  /// Another program may append to its files during the run. The array is what they held when it was opened.
  bool may_grow = false;
  /// Release 0.1.0 read other values from it, so a checkpoint of that release cannot be continued.
  bool differs_from_0_1_0 = false;

  /// Adds a remark, unless the same was said of another place or there are very many.
  void remark(Remark::Kind kind, std::string place, std::string text);
  /// Takes over what holds for an array because it holds for a part: its files, remarks and needs.
  void include(const SourceInfo& part);
};

/// A rank keeps at most this many files of one source open.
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
  /// Sets the limits for decoding. No thread may be reading meanwhile.
  virtual void allow(const ReadAllowance& /*allowance*/) const {}
  /// The bytes that decoding chunks has given so far.
  virtual Index decoded_bytes() const { return 0; }
  /// Fills a dense buffer. Any number of threads may call it at once.
  virtual void read(const Region& region, std::byte* to) const = 0;
};

/// An input's `decode`: left out, true, false or all.
enum class Decoding { unstated, cf, none, all };

struct InputAddress {
  std::string file;                        ///< or a pattern
  std::string dataset;                     ///< may be empty
  Decoding decoding = Decoding::unstated;  ///< decides what goes into the Packing
  /// If the job gives a list: its files and patterns, of which `file` is the first.
  std::vector<std::string> listed{};
  /// The axis along which files are joined, as the job gives it. Without one, several files are stacked.
  std::optional<Index> join{};
  std::string join_name{};             ///< if it is not empty, the name of that axis
  std::optional<HostArray> missing{};  ///< a stored value that stands for NaN
  FormatOptions options{};

  bool operator==(const InputAddress&) const = default;
};

class SourceOpener {
 public:
  virtual ~SourceOpener() = default;
  /// The options of all formats, since only its content tells what a file is.
  virtual FormatSchema input_options() const { return {}; }
  /// Reads no array data, unless the file is text. Throws UserError.
  virtual std::shared_ptr<Source> open(const InputAddress& address, const Team& team) const = 0;
};

/// Splits `file:dataset` at the last colon that leaves the name of an existing file, or else at `:/`.
InputAddress split_address(const std::string& text);

}  // namespace slabflow
