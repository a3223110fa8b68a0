// Reads the numbers of a text whose layout is known.
#include <cstring>

#include "core/base/error.hpp"
#include "io/text/layout.hpp"
#include "io/text/marked_rows.hpp"
#include "io/text/numbers.hpp"

namespace slabflow::text_file {

void read_values(const Text& text, const Layout& layout, Index first, Index count, std::byte* to) {
  const Preamble& preamble = layout.preamble;
  const Bookmark& bookmark =
      *std::prev(std::ranges::upper_bound(layout.bookmarks, first, {}, &Bookmark::values_before));
  Scanner scanner(text);
  scanner.start(bookmark.place, preamble.separator);
  for (Index value = bookmark.values_before; value < first + count;) {
    const TextPlace place = scanner.place();
    const auto require = [&](bool holds) {
      if (!holds) fail("{}: line {} has changed during the run", text.name(), place.line);
    };
    require(!scanner.at_end());
    if (layout.has_marked_rows && place.field == 0) {
      const bool is_data = read_literally(scanner, place, preamble) == LiteralRow::with_a_number;
      scanner.start(place, preamble.separator, is_data ? preamble.column->position : 0);
    }
    const std::optional<Field> field = scanner.next();
    require(field || value % layout.width == 0);
    if (!field || place.field >= std::ssize(layout.is_read) || !layout.is_read[place.field] || value++ < first)
      continue;
    const std::optional<Number> number = read_number(*field, layout.decimal, preamble.separator);
    require(number.has_value());
    const uint64_t whole = number->negative ? 0 - number->magnitude : number->magnitude;
    const uint64_t bits = layout.info.dtype == SLABFLOW_FLOAT64 ? bits_as<uint64_t>(number->value) : whole;
    std::memcpy(std::exchange(to, to + sizeof(bits)), &bits, sizeof(bits));
  }
}

}  // namespace slabflow::text_file
