// A text is read once to find its layout, and then again piece by piece, so it need not fit the memory.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "io/read/chunked_source.hpp"
#include "io/text/layout.hpp"
#include "io/text/text.hpp"

namespace slabflow::text_file {
namespace {

SourceInfo info_of(const Opening& opening, const Layout& layout) {
  SourceInfo info = layout.info;
  info.dataset = opening.dataset;
  info.files = {opening.file};
  info.decoder_bytes = 2 * Scanner::window_bytes;
  return info;
}

class TextSource : public ChunkedSource {
 public:
  TextSource(const Opening& opening, Text text, Layout layout)
      : ChunkedSource(opening, info_of(opening, layout)), text_(std::move(text)), layout_(std::move(layout)) {}

 private:
  void decode(const View& to, DecodeBuffers& /*buffers*/) const override {
    read_values(text_, layout_, first_flat_index(to.box), to.box.volume(), to.data);
  }

  Text text_;
  Layout layout_;
};

}  // namespace

std::shared_ptr<Source> open(const Opening& opening) {
  Text text(File(opening.file, O_RDONLY));
  Layout layout = find_layout(text, TextAddress(opening));
  return std::make_shared<TextSource>(opening, std::move(text), std::move(layout));
}

std::vector<Listing> list(const Opening& opening) {
  const Text text(File(opening.file, O_RDONLY));
  const Layout layout = find_layout(text, TextAddress(opening));
  const char separator = layout.preamble.separator;
  std::vector<Listing> listings{Listing::of(info_of(opening, layout))};
  listings[0].note =
      fmt::format("from line {}, separated by {}{}", layout.bookmarks[0].place.line,
                  separator == ' ' ? "blanks" : (separator == '\t' ? "tabs" : fmt::format("'{}'", separator)),
                  layout.decimal == ',' ? ", with decimal commas" : "");
  if (!layout.preamble.header) return listings;
  Scanner scanner(text);
  scanner.start(*layout.preamble.header, separator);
  while (const std::optional<Field> name = scanner.next()) {
    if (!name->text.empty())
      listings.push_back({std::string(name->text), {layout.rows}, listings[0].type, {}, {}, "a column"});
  }
  return listings;
}

}  // namespace slabflow::text_file
