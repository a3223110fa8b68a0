// A text is read once to find its layout, and then again piece by piece, so it need not fit the memory.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "io/read/chunked_source.hpp"
#include "io/text/layout.hpp"
#include "io/text/text.hpp"

namespace slabflow::text_file {
namespace {

SourceInfo info_of(const Opening& opening, const Layout& layout) {
  SourceInfo info;
  info.dtype = layout.dtype;
  info.shape = layout.shape;
  info.dataset = opening.dataset;
  info.files = {opening.file};
  // A chunk is a run of whole rows.
  const Index width = std::ssize(layout.columns);
  info.chunk = contiguous_cell(info.shape, Coords::filled(info.shape.size(), 1), layout.rows_per_mark * width);
  for (int axis = 0; axis < info.shape.size(); ++axis) info.chunk[axis] = std::min(info.chunk[axis], info.shape[axis]);
  constexpr Index bytes_per_field = 64;
  info.decoder_bytes = (128 << 10) + width * bytes_per_field;
  return info;
}

class TextSource : public ChunkedSource {
 public:
  TextSource(const Opening& opening, Text text, Layout layout)
      : ChunkedSource(opening, info_of(opening, layout)), text_(std::move(text)), layout_(std::move(layout)) {}

 private:
  void decode(const View& to, Workbench& /*bench*/) const override {
    const Coords strides = dense_strides(info().shape);
    Index first = 0;
    for (int axis = 0; axis < strides.size(); ++axis) first += to.box.lo[axis] * strides[axis];
    const Index width = std::ssize(layout_.columns);
    try {
      read_rows(text_, layout_, first / width, to.box.volume() / width, to.data);
    } catch (const std::runtime_error& error) {
      fail("{}: {}", info().files[0].string(), error.what());
    }
  }

  Text text_;
  Layout layout_;
};

}  // namespace

std::shared_ptr<Source> open(const Opening& opening) {
  Text text(File(opening.file, O_RDONLY));
  Layout layout = find_layout(text, opening);
  return std::make_shared<TextSource>(opening, std::move(text), std::move(layout));
}

std::vector<Listing> list(const Opening& opening) {
  const Layout layout = find_layout(Text(File(opening.file, O_RDONLY)), opening);
  std::vector<Listing> listings{Listing::of(info_of(opening, layout))};
  const std::string separator =
      layout.separator == ' ' ? "blanks" : (layout.separator == '\t' ? "tabs" : fmt::format("'{}'", layout.separator));
  listings[0].note = fmt::format("from line {}, separated by {}{}", layout.marks[0].number, separator,
                                 layout.decimal == ',' ? ", with decimal commas" : "");
  for (const Index column : layout.columns) {
    if (column < std::ssize(layout.names) && !layout.names[column].empty())
      listings.push_back({layout.names[column], {layout.rows}, listings[0].type, {}, {}, "a column"});
  }
  return listings;
}

}  // namespace slabflow::text_file
