// A study as three charts side by side: speed-up, efficiency, and the time of each phase.
#include <cmath>

#include "cluster/scale/study.hpp"
#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

constexpr double chart_width = 270;
constexpr double chart_height = 220;
constexpr double chart_top = 78;
constexpr double chart_pitch = 340;
constexpr double chart_bottom = chart_top + chart_height;
constexpr const char* measured_colour = "#1f5fa8";
constexpr const char* guide_colour = "#888888";
constexpr std::array phase_colours{"#0072b2", "#56b4e9", "#d55e00", "#cc79a7", "#009e73"};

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

std::string label(double x, double y, std::string_view text, const char* style) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, escaped(text));
}

/// Ranks run along a logarithmic axis, and values from 0 up.
class Chart {
 public:
  Chart(const Study& study, int position, const char* title, double greatest)
      : study_(study), left_(60 + position * chart_pitch) {
    const double unit = std::pow(10, std::floor(std::log10(std::max(greatest, 1e-9) / 4)));
    const double step =
        unit * (greatest <= 5 * unit ? 1 : (greatest <= 10 * unit ? 2 : (greatest <= 25 * unit ? 5 : 10)));
    top_ = std::max(std::ceil(greatest / step), 1.0) * step;
    svg_ = label(left_, chart_top - 14, title, R"(font-weight="bold")");
    for (int tick = 0; tick * step < top_ + step / 2; ++tick) {
      svg_ += fmt::format("<path d=\"M{},{:.1f}h{}\" stroke=\"#e2e2e2\"/>\n", left_, y_of(tick * step), chart_width);
      svg_ += label(left_ - 6, y_of(tick * step) + 4, fmt::format("{:g}", tick * step), R"(text-anchor="end")");
    }
    for (const Point& point : study.points)
      svg_ += label(x_of(point), chart_bottom + 17, std::to_string(point.ranks), R"(text-anchor="middle")");
    svg_ += label(left_ + chart_width / 2, chart_bottom + 35, "ranks", R"(text-anchor="middle")");
  }

  /// A guide is dashed and has no dots. The dot of a point with marks is hollow.
  void add(const std::function<double(const Point&)>& value, const char* colour, bool is_guide = false) {
    std::string corners;
    std::string dots;
    for (const Point& point : study_.points) {
      corners += fmt::format("{:.1f},{:.1f} ", x_of(point), y_of(value(point)));
      dots += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\" stroke=\"{}\" fill=\"{}\"/>\n", x_of(point),
                          y_of(value(point)), colour, point.marks.empty() ? colour : "white");
    }
    svg_ += fmt::format("<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" {}/>\n{}", corners, colour,
                        is_guide ? R"(stroke-dasharray="4")" : R"(stroke-width="2")", is_guide ? "" : dots);
  }

  /// Under the chart, in rows of three.
  void name(int number, const char* text, const char* colour) {
    const int row = number / 3;
    svg_ += label(left_ + (number % 3) * 95, chart_bottom + 56 + row * 16, fmt::format("\u25cf {}", text),
                  fmt::format("fill=\"{}\"", colour).c_str());
  }

  const std::string& svg() const { return svg_; }

 private:
  double y_of(double value) const { return chart_bottom - value / top_ * chart_height; }
  double x_of(const Point& point) const {
    const auto octaves = [&](const Point& to) {
      return std::log2(static_cast<double>(to.ranks) / study_.points[0].ranks);
    };
    return left_ + 10 +
           (chart_width - 20) * (study_.points.size() == 1 ? 0.5 : octaves(point) / octaves(study_.points.back()));
  }

  const Study& study_;
  double left_;
  double top_;
  std::string svg_;
};

std::string charts_of(const Study& study) {
  const auto greatest = [&](double Point::*value) { return std::ranges::max(study.points, {}, value).*value; };
  const auto ideal = [&](const Point& point) { return static_cast<double>(point.ranks) / study.points[0].ranks; };
  Chart speedup(study, 0, "Speed-up, and the ideal", std::max(greatest(&Point::speedup), ideal(study.points.back())));
  speedup.add(ideal, guide_colour, true);
  speedup.add(&Point::speedup, measured_colour);

  Chart efficiency(study, 1, "Efficiency, %", 100 * greatest(&Point::efficiency));
  efficiency.add([](const Point& /*point*/) { return 100.0; }, guide_colour, true);
  efficiency.add([](const Point& point) { return 100 * point.efficiency; }, measured_colour);

  Chart phases(study, 2, "Seconds, in phases that overlap", greatest(&Point::seconds));
  for (size_t i = 0; i < study_phases.size(); ++i) {
    phases.add([i](const Point& point) { return point.phases.at(i); }, phase_colours.at(i));
    phases.name(static_cast<int>(i) + 1, study_phases.at(i), phase_colours.at(i));
  }
  phases.add(&Point::seconds, "black");
  phases.name(0, "total", "black");
  return speedup.svg() + efficiency.svg() + phases.svg();
}

}  // namespace

std::string as_svg(const Study& study) {
  std::map<std::string, std::vector<int>> marked;
  for (const Point& point : study.points) {
    for (const std::string& mark : point.marks) marked[mark].push_back(point.ranks);
  }
  std::string legend;
  for (const auto& [mark, ranks] : marked)
    legend += fmt::format("{}{} at {}", legend.empty() ? "Hollow points: " : "; ", mark, fmt::join(ranks, ", "));
  const std::string title =
      fmt::format("{} scaling of {} on {}, {} a rank", study.weak_param.empty() ? "Strong" : "Weak", study.job,
                  study.backend, counted(study.threads, "thread"));
  return "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1040\" height=\"390\" font-family=\"sans-serif\" "
         "font-size=\"12\">\n"
         "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n" +
         label(60, 30, title, R"(font-size="16")") + charts_of(study) + label(60, chart_bottom + 64, legend, "") +
         "</svg>\n";
}

}  // namespace slabflow::cluster
