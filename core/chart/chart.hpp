// Line charts with axes, as SVG.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace slabflow::chart {

/// They stay apart for readers who confuse red and green.
inline constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

struct Axis {
  std::string title{};
  bool is_log = false;
  /// By default it takes in all points.
  std::optional<std::pair<double, double>> range{};
  /// By default it has round numbers.
  std::vector<double> ticks{};
};

/// One that its axes cannot show, such as NaN, leaves a gap in the line.
struct Point {
  double x = 0;
  double y = 0;
  /// The ends of a bar through it.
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
  /// Of the area between the axes.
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

/// `attributes` are SVG. The text may be anything.
std::string label(double x, double y, std::string_view text, std::string_view attributes = {});
std::string document(double width, double height, const std::string& body);

}  // namespace slabflow::chart
