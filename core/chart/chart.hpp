// Line charts with axes, as SVG.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace slabflow::chart {

/// These colours stay distinct for readers who confuse red and green.
inline constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

struct Axis {
  std::string title{};
  bool is_log = false;
  /// If this is not set, the axis spans all points.
  std::optional<std::pair<double, double>> range{};
  /// If this is empty, the ticks stand at round numbers.
  std::vector<double> ticks{};
};

/// A point that the axes cannot show, such as NaN, leaves a gap in the line.
struct Point {
  double x = 0;
  double y = 0;
  /// The lower and the upper end of an error bar through the point.
  std::optional<std::pair<double, double>> spread{};
  bool is_hollow = false;
};

struct Series {
  enum class Style { line, dots, dashes };
  std::string name;
  std::string colour;
  Style style = Style::line;
  std::vector<Point> points{};
};

struct Chart {
  /// The place and the size of the area between the axes.
  struct Frame {
    double left;
    double top;
    double width;
    double height;
  };
  static constexpr double legend_row_height = 16;

  std::string title{};
  Axis x{};
  Axis y{};
  std::vector<Series> series{};

  /// The title stands above the frame. The legend begins 55 units below it, with a row for each series that has a name.
  std::string drawn(const Frame& frame) const;
};

/// Gives a text element. `text` is escaped, but `attributes` are inserted as they are.
std::string label(double x, double y, std::string_view text, std::string_view attributes = {});
std::string document(double width, double height, const std::string& body);

}  // namespace slabflow::chart
