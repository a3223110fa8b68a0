// The pages of a TIFF file, through libtiff.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/view.hpp"
#include "io/buffer.hpp"
#include "io/read/stored_type.hpp"

struct tiff;

namespace slabflow::tif {

/// What pages must share to be stacked.
struct PageForm {
  Index height = 0;
  Index width = 0;
  Index samples = 1;
  bool planar = false;  ///< each sample has a plane of its own
  int bits = 0;
  int format = 0;

  /// Gives the shape of a page, with an axis for the samples if a pixel has several.
  Coords shape() const;
  /// Refuses samples that are not numbers that slabflow has.
  StoredType type() const;
  bool operator==(const PageForm&) const = default;
};

struct Page {
  PageForm form;
  uint64_t directory = 0;
  /// Where its elements begin, if they lie as they are and in one piece.
  std::optional<Index> plain_at;
  Index segment_height = 0;  ///< of a strip or a tile
  Index segment_width = 0;
  std::string compression;  ///< empty for none
  /// The predictor that is left to undo after libtiff's work, by its number in the tag. 1 is none.
  int predictor = 1;
  /// Some strips or tiles are absent.
  bool is_sparse = false;
  std::string description;
  std::array<float, 2> resolution{};  ///< along y and x; 0 if it is not stated
  /// GDAL's tags: the value that marks a gap, which absent strips and tiles hold too, and its XML.
  std::string no_data;
  std::string gdal_metadata;
  bool is_preview = false;
  /// MetaMorph has one page stand for this many.
  Index stacked_planes = 1;
  std::string problem;  ///< why it cannot be read, if it cannot
};

/// It belongs to one thread at a time. Errors name the file.
class TiffFile {
 public:
  explicit TiffFile(const std::string& name);

  /// Reads the directories of all pages. The file must have just been opened.
  std::vector<Page> read_pages();
  bool is_swapped() const;
  uint64_t directory() const;

  /// Fills a view with the axes plane, row, column and sample; one of the first and the last has a length of 1.
  void read(const Page& page, const View& to, DecodeBuffers& buffers);

 private:
  Page describe_page();
  void find_predictor(Page& page);
  std::optional<Index> find_plain(const Page& page);
  [[noreturn]] void report(const std::string& action) const;

  std::string name_;
  std::unique_ptr<std::string> error_ = std::make_unique<std::string>();
  std::unique_ptr<::tiff, void (*)(::tiff*)> handle_;
};

}  // namespace slabflow::tif
