#include "io/png/sheet.hpp"

#include "io/png/panel.hpp"

namespace slabflow::png {
namespace {

/// The printable characters of ASCII, each as seven rows of five bits from the top left. A cluster's nodes may have no
/// fonts.
constexpr std::array<uint64_t, 95> glyphs{
    0x000000000, 0x108421004, 0x294000000, 0x295f57d4a, 0x11f4717c4, 0x672222273, 0x324c4564d, 0x108000000, 0x088842082,
    0x208210888, 0x02aefbaa0, 0x0084f9080, 0x000001088, 0x000070000, 0x00000018c, 0x042222210, 0x3a31ac62e, 0x11942109f,
    0x3a213221f, 0x78217043e, 0x4a52f8842, 0x7e10f043e, 0x3a10f462e, 0x7c2211084, 0x3a317462e, 0x3a317842e, 0x000400080,
    0x000400088, 0x006c83060, 0x001f07c00, 0x030609b00, 0x3a2131004, 0x3a37ade0e, 0x3a31fc631, 0x7a31f463e, 0x3e108420f,
    0x7a318c63e, 0x7e10f421f, 0x7e10f4210, 0x3e109c62e, 0x4631fc631, 0x38842108e, 0x04210862e, 0x4654c5251, 0x42108421f,
    0x47758c631, 0x47359c631, 0x3a318c62e, 0x7a31f4210, 0x3a318d64d, 0x7a31f4a31, 0x3e107043e, 0x7c8421084, 0x46318c62e,
    0x46318a944, 0x46318d771, 0x462a22a31, 0x462a21084, 0x7c222221f, 0x39084210e, 0x420820821, 0x38421084e, 0x115100000,
    0x00000001f, 0x208000000, 0x000e0be2f, 0x421e8c63e, 0x000f8420f, 0x042f8c62f, 0x000e8fe0f, 0x1d1e42108, 0x000f8bc3e,
    0x421e8c631, 0x100c2108e, 0x080210a4c, 0x4212a7251, 0x308421083, 0x001ead6b5, 0x001e8c631, 0x000e8c62e, 0x001e8fa10,
    0x000f8bc21, 0x0017c4210, 0x000f8383e, 0x211e42107, 0x00118c62f, 0x00118a944, 0x00118d6aa, 0x001151151, 0x00118bc3e,
    0x001f1111f, 0x0c84c1083, 0x108421084, 0x608419098, 0x0008a8800};
constexpr Index glyph_width = 5;
constexpr Index glyph_height = 7;
constexpr Index gap = 8;

/// Writes black text from this corner, with so many pixels for a dot. If it is too long, its end is kept.
void print(Image& image, std::string text, std::array<Index, 2> corner, Index room, Index dot) {
  const Index pitch = (glyph_width + 1) * dot;
  const auto fitting = static_cast<size_t>(room / pitch);
  if (text.size() > fitting) text = "..." + text.substr(text.size() - fitting + 3);
  for (Index left = corner[0]; const char c : text) {
    const uint64_t bits = glyphs.at((c < ' ' || c > '~' ? '?' : c) - ' ');
    for (Index y = 0; y < glyph_height * dot; ++y) {
      for (Index x = 0; x < glyph_width * dot; ++x) {
        if ((bits >> (glyph_width * (glyph_height - y / dot) - 1 - x / dot) & 1) != 0)
          std::fill_n(&image.pixels[3 * ((corner[1] + y) * image.width + left + x)], 3, 0);
      }
    }
    left += pitch;
  }
}

}  // namespace

Image sheet_of(std::span<const Picture> pictures, std::span<const SweepPoint> points, Index edge) {
  const Range range = shown_range(pictures);
  const Index dot = edge < 256 ? 1 : 2;
  const Index line = (glyph_height + 3) * dot;
  std::vector<Image> images;
  Index width = 100 * dot;
  Index height = 0;
  for (const Picture& picture : pictures) {
    const Image& image = images.emplace_back(picture.drawn(range, edge));
    width = std::max(width, image.width);
    height = std::max(height, image.height);
  }
  const Index caption = line * std::ssize(points[0]);
  const Index columns = columns_for(images.size());
  Image sheet{gap + columns * (width + gap),
              gap + ceil_div(std::ssize(images), columns) * (caption + height + gap) + line};
  sheet.pixels.assign(3 * sheet.width * sheet.height, 255);
  for (Index i = 0; i < std::ssize(images); ++i) {
    const Index left = gap + i % columns * (width + gap);
    Index top = gap + i / columns * (caption + height + gap);
    for (const auto& [name, value] : points[i])
      print(sheet, fmt::format("{}={}", name, value), {left, std::exchange(top, top + line)}, width, dot);
    const Image& image = images[i];
    for (Index y = 0; y < image.height; ++y)
      std::copy_n(&image.pixels[3 * y * image.width], 3 * image.width,
                  &sheet.pixels[3 * ((top + y) * sheet.width + left)]);
  }
  const Picture& first = pictures[0];
  if (first.shows_values && first.values.shape().size() < 3) {
    print(sheet, fmt::format("{:.4g} to {:.4g}{}", range.first, range.second, first.scale.is_log ? ", log" : ""),
          {gap, sheet.height - line}, sheet.width - 2 * gap, dot);
  }
  return sheet;
}

}  // namespace slabflow::png
