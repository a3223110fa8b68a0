#include "core/chart/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace slabflow::chart {
namespace {

/// Characters outside ASCII stay if they are well-formed UTF-8, since one that is not would spoil the whole file.
std::string escaped(std::string_view text) {
  std::string safe;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    const size_t length = c >= 0xf0 ? 4 : (c >= 0xe0 ? 3 : 2);
    const auto tail = text.substr(i + 1, length - 1);
    if (c >= 0xc2 && c < 0xf5 &&
        std::cmp_equal(std::ranges::count_if(tail, [](char part) { return (part & 0xc0) == 0x80; }), length - 1)) {
      safe += text.substr(std::exchange(i, i + length - 1), length);
    } else if (c == '&' || c == '<' || c == '>') {
      safe += fmt::format("&#{};", c);
    } else {
      safe += c < ' ' || c > '~' ? '?' : text[i];
    }
  }
  return safe;
}

bool can_show(const Axis& axis, double value) { return std::isfinite(value) && (!axis.is_log || value > 0); }

/// Places values along an axis, from 0 at its start to 1 at its end. It counts in long doubles, in which the distance
/// between any two doubles is finite.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<double>& values) : axis_(axis) {
    for (const double value : axis.range ? std::vector{axis.range->first, axis.range->second} : values) {
      if (!shows(value)) continue;
      low_ = std::min(low_, position(value));
      high_ = std::max(high_, position(value));
    }
    if (low_ > high_) low_ = high_ = 0;
    const long double length = high_ - low_;
    const long double margin =
        length > std::abs(low_) * 1e-14L ? (axis.range ? 0 : length / 25) : std::max(std::abs(low_) / 10, 0.5L);
    low_ -= margin;
    high_ += margin;
  }

  bool shows(double value) const { return can_show(axis_, value); }
  /// The share is clamped far outside the frame, where nothing is seen.
  double share_of(double value) const {
    return static_cast<double>(std::clamp((position(value) - low_) / (high_ - low_), -1e3L, 1e3L));
  }

  std::vector<double> ticks() const {
    if (!axis_.ticks.empty()) return axis_.ticks;
    if (!axis_.is_log) return round_numbers(low_, high_, 0);
    if (high_ - low_ < 0.8) return round_numbers(std::pow(10, low_), std::pow(10, high_), 0);
    std::vector<double> ticks;
    const bool is_short = high_ - low_ < 2.5;
    for (const double exponent : round_numbers(is_short ? std::floor(low_) : low_, high_, 1)) {
      for (const double factor : is_short ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0}) {
        const double tick = factor * std::pow(10, exponent);
        if (shows(tick) && share_of(tick) >= 0 && share_of(tick) <= 1) ticks.push_back(tick);
      }
    }
    return ticks;
  }

 private:
  long double position(double value) const { return axis_.is_log ? std::log10(value) : value; }

  /// About five multiples of 1, 2 or 5 times a power of ten.
  static std::vector<double> round_numbers(long double low, long double high, long double least_step) {
    const long double rough = (high - low) / 7;
    const long double unit = std::pow(10.0L, std::floor(std::log10(rough)));
    const long double step = std::max(unit * (rough <= 2 * unit ? 2 : (rough <= 5 * unit ? 5 : 10)), least_step);
    std::vector<double> numbers;
    for (int i = 0; i < 10 && (std::ceil(low / step) + i) * step <= high + step * 1e-9L; ++i)
      numbers.push_back(static_cast<double>((std::ceil(low / step) + i) * step) + 0.0);
    return numbers;
  }

  const Axis& axis_;
  long double low_ = HUGE_VALL;
  long double high_ = -HUGE_VALL;
};

/// Formats the ticks with the fewest digits, from six on, that tell them apart.
std::vector<std::string> texts_of(const std::vector<double>& ticks) {
  for (int digits = 6;; ++digits) {
    std::vector<std::string> texts;
    texts.reserve(ticks.size());
    for (const double tick : ticks) texts.push_back(fmt::format("{:.{}g}", tick, digits));
    if (digits == 17 || std::ranges::adjacent_find(texts) == texts.end()) return texts;
  }
}

class Canvas {
 public:
  Canvas(const Chart& chart, const Chart::Frame& frame)
      : frame_(frame), x_(chart.x, values_along(chart, false)), y_(chart.y, values_along(chart, true)) {}

  std::string grid() const {
    std::string svg;
    const std::vector<double> across = x_.ticks();
    for (size_t i = 0; const std::string& text : texts_of(across)) {
      const double x = frame_.left + x_of(across[i++]);
      svg += fmt::format("<path d=\"M{:.1f},{}v{}\" stroke=\"#e2e2e2\"/>\n", x, frame_.top, frame_.height);
      svg += label(x, frame_.top + frame_.height + 17, text, R"(text-anchor="middle")");
    }
    const std::vector<double> up = y_.ticks();
    for (size_t i = 0; const std::string& text : texts_of(up)) {
      const double y = frame_.top + y_of(up[i++]);
      svg += fmt::format("<path d=\"M{},{:.1f}h{}\" stroke=\"#e2e2e2\"/>\n", frame_.left, y, frame_.width);
      svg += label(frame_.left - 6, y + 4, text, R"(text-anchor="end")");
    }
    return svg;
  }

  /// Draws a series, in coordinates that count from the frame's corner.
  std::string line(const Series& series) const {
    std::string path;
    std::string marks;
    for (bool joins = false; const Point& point : series.points) {
      const bool joined = std::exchange(joins, x_.shows(point.x) && y_.shows(point.y));
      if (!joins) continue;
      const double x = x_of(point.x);
      // With round caps, a point that stands alone is seen as a line of no length.
      path += fmt::format("{}{:.1f},{:.1f}{}", joined ? "L" : "M", x, y_of(point.y), joined ? "" : "h0");
      if (point.spread && y_.shows(point.spread->first) && y_.shows(point.spread->second))
        marks += fmt::format("<path class=\"spread\" d=\"M{:.1f},{:.1f}h8h-4V{:.1f}h-4h8\"/>\n", x - 4,
                             y_of(point.spread->first), y_of(point.spread->second));
      if (series.style == Series::Style::dots)
        marks += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\" fill=\"{}\"/>\n", x, y_of(point.y),
                             point.is_hollow ? "white" : series.colour);
    }
    return fmt::format("<g {}><path class=\"series\" d=\"{}\"/>\n{}</g>\n", stroke_of(series), path, marks);
  }

  static std::string stroke_of(const Series& series) {
    return fmt::format(R"(fill="none" stroke="{}" stroke-width="1.5" stroke-linecap="round" stroke-linejoin="round"{})",
                       series.colour, series.style == Series::Style::dashes ? R"( stroke-dasharray="4 5")" : "");
  }

 private:
  static std::vector<double> values_along(const Chart& chart, bool is_y) {
    std::vector<double> values;
    for (const Series& series : chart.series) {
      for (const Point& point : series.points) {
        if (!can_show(chart.x, point.x) || !can_show(chart.y, point.y)) continue;
        values.push_back(is_y ? point.y : point.x);
        if (is_y && point.spread) values.insert(values.end(), {point.spread->first, point.spread->second});
      }
    }
    return values;
  }

  double x_of(double value) const { return x_.share_of(value) * frame_.width; }
  double y_of(double value) const { return (1 - y_.share_of(value)) * frame_.height; }

  Chart::Frame frame_;
  Scale x_;
  Scale y_;
};

}  // namespace

std::string Chart::drawn(const Frame& frame) const {
  const Canvas canvas(*this, frame);
  const auto [left, top, width, height] = frame;
  std::string svg = label(left, top - 12, title, R"(font-weight="bold")") + canvas.grid();
  svg += label(left + width / 2, top + height + 36, x.title, R"(text-anchor="middle")");
  svg += label(-top - height / 2, left - 68, y.title, R"svg(text-anchor="middle" transform="rotate(-90)")svg");
  const std::string area = fmt::format(R"(x="{}" y="{}" width="{}" height="{}")", left, top, width, height);
  svg += fmt::format("<rect {0} fill=\"none\" stroke=\"#555555\"/>\n<svg {0}>\n", area);
  for (const Series& one : series) svg += canvas.line(one);
  svg += "</svg>\n";
  for (double row = top + height + 55; const Series& one : series) {
    if (one.name.empty()) continue;
    svg += fmt::format("<path d=\"M{},{}h22\" {}/>\n", left, row - 4, Canvas::stroke_of(one));
    svg += label(left + 28, std::exchange(row, row + legend_row_height), one.name);
  }
  return svg;
}

std::string label(double x, double y, std::string_view text, std::string_view attributes) {
  return text.empty() ? ""
                      : fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, escaped(text));
}

std::string document(double width, double height, const std::string& body) {
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" font-family=\"sans-serif\" "
      "font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
      width, height, body);
}

}  // namespace slabflow::chart
