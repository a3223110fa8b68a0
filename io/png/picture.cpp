#include "io/png/picture.hpp"

#include <png.h>

#include <unordered_map>
#include <unordered_set>

#include "core/base/error.hpp"

namespace slabflow::png {
namespace {

using Colour = std::array<double, 3>;

constexpr Index strip_height = 48;
/// The outlines of smaller leaves would hide their colour.
constexpr Index least_outlined_pixels = 3;
constexpr Colour nan_colour{255, 0, 255};
/// The colours go from dark to light, so that a picture can also be read in gray.
constexpr std::array<Colour, 5> ramp{{{28, 22, 84}, {38, 92, 156}, {32, 158, 146}, {142, 206, 84}, {254, 238, 122}}};

Colour mixed(Colour from, const Colour& to, double share) {
  for (size_t i = 0; i < from.size(); ++i) from.at(i) += (to.at(i) - from.at(i)) * share;
  return from;
}

Colour colour_of(double value, Range range, bool is_log, bool gray) {
  if (std::isnan(value)) return nan_colour;
  const auto [low, high] = is_log ? Range(std::log(range.first), std::log(range.second)) : range;
  if (is_log) value = std::log(std::max(value, 0.0));
  const double share = value <= low ? 0 : (value >= high ? 1 : (value / 2 - low / 2) / (high / 2 - low / 2));
  if (gray) return mixed({0, 0, 0}, {255, 255, 255}, share);
  const double position = share * (ramp.size() - 1);
  const size_t below = std::min(static_cast<size_t>(position), ramp.size() - 2);
  return mixed(ramp.at(below), ramp.at(below + 1), position - static_cast<double>(below));
}

/// Bytes are shown as they are unless the job gives a scale, and wider types are stretched over the range.
Colour own_colour(const HostArray& values, Index sample, Range range, const ValueScale& scale) {
  const bool is_plain = values.dtype() == SLABFLOW_UINT8 && !scale.range && !scale.is_log;
  Colour colour;
  for (size_t i = 0; i < colour.size(); ++i) {
    const auto value = values.get<double>(3 * sample + static_cast<Index>(i));
    colour.at(i) = is_plain ? value : colour_of(value, range, scale.is_log, true)[0];
  }
  return colour;
}

/// Gives each label a colour that no other has, and that is neither dark nor gray. Neighbouring numbers differ widely.
class LabelColours {
 public:
  Colour of(Index label) {
    const auto [known, is_new] = colours_.try_emplace(label);
    for (uint64_t attempt = mix_bits(label); is_new; attempt += golden_gamma) {
      const uint64_t bits = mix_bits(attempt) & 0xffffff;
      Colour& colour = known->second;
      for (size_t i = 0; i < colour.size(); ++i) colour.at(i) = static_cast<double>(bits >> 8 * i & 0xff);
      const auto [darkest, lightest] = std::ranges::minmax(colour);
      if (lightest >= 160 && lightest - darkest >= 80 && taken_.insert(bits).second) break;
    }
    return known->second;
  }

 private:
  std::unordered_map<Index, Colour> colours_;
  std::unordered_set<uint64_t> taken_;
};

}  // namespace

Range shown_range(std::span<const Picture> pictures) {
  std::vector<double> finite;
  for (const Picture& picture : pictures) {
    if (picture.scale.range) finite.insert(finite.end(), {picture.scale.range->first, picture.scale.range->second});
    for (Index i = 0; !picture.scale.range && i < picture.values.shape().product(); ++i) {
      const auto value = picture.values.get<double>(i);
      if (std::isfinite(value) && (value > 0 || !picture.scale.is_log)) finite.push_back(value);
    }
  }
  if (finite.empty()) return {0, 0};
  std::ranges::sort(finite);
  const size_t ignored = pictures[0].scale.range ? 0 : finite.size() / 1000;
  const Range inner(finite[ignored], finite[finite.size() - 1 - ignored]);
  return inner.first < inner.second ? inner : Range(finite.front(), finite.back());
}

Image Picture::drawn(Range range, Index enlarged_edge) const {
  const bool is_rgb = values.shape().size() == 3;
  const Coords shape(std::span(values.shape().data(), is_rgb ? 2 : values.shape().size()));
  const bool is_strip = shape.size() == 1;
  const Index zoom = std::max<Index>(enlarged_edge / std::ranges::max(shape), 1);
  const Index width = shape.back() * zoom;
  const Index height = is_strip ? strip_height : shape[0] * zoom;
  const Index stride = tree ? tree->stride : 1;
  LabelColours palette;
  std::vector<uint8_t> pixels;
  pixels.reserve(3 * width * height);
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) {
      const Index sample = (is_strip ? 0 : y / zoom * shape.back()) + x / zoom;
      Colour colour = is_rgb ? own_colour(values, sample, range, scale)
                             : colour_of(values.get<double>(sample), range, scale.is_log, gray);
      if (is_rgb && gray) colour.fill((colour[0] + colour[1] + colour[2]) / 3);
      if (!shows_values) colour.fill(0);
      if (const Index label = labels ? labels->get<Index>(sample) : 0; label != 0)
        colour = mixed(colour, palette.of(label), shows_values ? 0.5 : 1);
      const Index edge = tree ? tree->root_edge >> tree->levels.get<int>(sample) : 0;
      const auto begins_leaf = [&](Index pixel) { return pixel % zoom == 0 && pixel / zoom * stride % edge < stride; };
      if (edge * zoom >= least_outlined_pixels * stride && (begins_leaf(x) || (!is_strip && begins_leaf(y)))) {
        colour = colour[1] < 128 ? mixed(colour, {255, 255, 255}, 0.4) : mixed(colour, {0, 0, 0}, 0.5);
      }
      for (const double part : colour) pixels.push_back(convert<uint8_t>(part));
    }
  }
  return {width, height, std::move(pixels)};
}

std::vector<std::byte> Image::encoded() const {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width);
  image.height = static_cast<png_uint_32>(height);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    fail("cannot encode a picture: {}", image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace slabflow::png
