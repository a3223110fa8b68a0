#include "io/svg/svg.hpp"

#include <fcntl.h>

#include "core/chart/chart.hpp"
#include "io/spooled_sink.hpp"
#include "io/value_scale.hpp"

namespace slabflow::svg {
namespace {

constexpr Option x_scale_option{.name = "x_scale", .kind = SLABFLOW_OPTION_CHOICE, .choices = "linear log"};
constexpr size_t most_lines = 64;
/// A longer line is cut into about so many stretches, of which it shows the least and the greatest value.
constexpr Index most_stretches = 2000;
constexpr Index values_at_once = 1 << 16;

/// The entry of the edges, if this array is the counts of a histogram that is saved whole.
std::optional<int> edges_for(const OutputSpec& output, const SavedArray& array) {
  const auto step = std::ranges::find_if(output.steps, [&](const SavedStep& one) {
    return one.has_results({"counts", "edges"}) && array.name == one.name + ".counts";
  });
  if (step == output.steps.end()) return std::nullopt;
  return std::ranges::find(output.arrays, step->name + ".edges", &SavedArray::name) - output.arrays.begin();
}

std::string with_unit(const std::string& name, const std::string& unit) {
  return unit.empty() ? name : fmt::format("{} ({})", name, unit);
}

std::string x_title_of(const OutputSpec& output, const SavedArray& array) {
  const Axis& axis = array.annotation.axes[0];
  if (edges_for(output, array)) return "value";
  if (axis.has_coordinates()) return with_unit(axis.name.empty() ? "coordinate" : axis.name, axis.unit);
  if (array.rounds_per_entry > 0) return "round";
  return axis.name.empty() ? "index" : "index along " + axis.name;
}

class PlotSink : public ShortTextSink {
 public:
  using ShortTextSink::ShortTextSink;

 private:
  std::string text_of(const OutputSpec& output) const override {
    const ValueScale scale(output.options);
    chart::Chart plot{.x = {x_title_of(output, output.arrays[0]), output.options.number(x_scale_option.name, 0) == 1},
                      .y = {"", scale.is_log, scale.range}};
    const File file(spool_path(), O_RDONLY, output.path);
    std::vector<bool> is_edges(output.arrays.size());
    for (const SavedArray& array : output.arrays) {
      if (const std::optional<int> edges = edges_for(output, array)) is_edges[*edges] = true;
    }
    for (int entry = 0; entry < std::ssize(output.arrays); ++entry) {
      const SavedArray& array = output.arrays[entry];
      if (is_edges[entry]) continue;
      plot.series.push_back({with_unit(array.path.empty() ? array.name : array.path.substr(1), array.annotation.units),
                             chart::colours.at(plot.series.size() % chart::colours.size()), chart::Series::Style::line,
                             points_of(output, entry, file, plot)});
    }
    if (plot.series.size() == 1) plot.y.title = std::exchange(plot.series[0].name, "");
    const double legend =
        plot.series.size() > 1 ? chart::Chart::legend_row_height * static_cast<double>(plot.series.size()) : 0;
    return chart::document(760, 450 + legend, plot.drawn({90, 20, 640, 380}));
  }

  std::vector<chart::Point> points_of(const OutputSpec& output, int entry, const File& file,
                                      const chart::Chart& plot) const {
    const SavedArray& array = output.arrays[entry];
    const std::optional<int> edges = edges_for(output, array);
    const auto x_of = [&](Index i) {
      if (edges) return elements().read_flat(file, *edges, i, 1).get<double>();
      if (array.annotation.axes[0].has_coordinates()) return array.annotation.axes[0].coordinate(i);
      return static_cast<double>(array.rounds_per_entry > 0 ? (i + 1) * array.rounds_per_entry : i);
    };
    std::vector<chart::Point> points;
    const Index length = array.shape[0];
    for (Index first = 0, end = 0; first < length; first = end) {
      // On a logarithmic axis, stretches of one width on the page grow by a factor.
      const Index stretch =
          length <= most_stretches ? 1 : ceil_div(plot.x.is_log ? 10 * first + 1 : length, most_stretches);
      end = std::min(first + stretch, length);
      for (const auto& [position, value] : extremes_of(entry, file, {first, end}, plot.y.is_log)) {
        points.push_back({x_of(position), value});
        if (edges) points.push_back({x_of(position + 1), value});
      }
    }
    return points;
  }

  /// The least and the greatest value that can be shown, with their positions and in their order; or else one NaN.
  std::map<Index, double> extremes_of(int entry, const File& file, std::pair<Index, Index> stretch, bool is_log) const {
    std::pair<Index, double> least{stretch.first, quiet_nan<double>()};
    std::pair<Index, double> greatest = least;
    for (Index first = stretch.first; first < stretch.second; first += values_at_once) {
      const HostArray values =
          elements().read_flat(file, entry, first, std::min(values_at_once, stretch.second - first));
      for (Index i = 0; i < values.shape()[0]; ++i) {
        const auto value = values.get<double>(i);
        if (!std::isfinite(value) || (is_log && value <= 0)) continue;
        if (!(value >= least.second)) least = {first + i, value};
        if (!(value <= greatest.second)) greatest = {first + i, value};
      }
    }
    return {least, greatest};
  }
};

}  // namespace

FormatSchema output_options() { return {ValueScale::range_option, ValueScale::scale_option, x_scale_option}; }

void lay_out(OutputSpec& output) {
  static_cast<void>(ValueScale(output.options));
  for (const SavedStep& step : output.steps) {
    const auto is_own = [&](const SavedArray& array) { return array.name.starts_with(step.name + "."); };
    const bool has_records = std::ranges::any_of(
        output.arrays, [&](const SavedArray& array) { return is_own(array) && array.rounds_per_entry > 0; });
    if (!has_records && !step.has_results({"counts", "edges"}))
      refuse({}, "'{}' has several results; name those to plot, as in {}.{}", step.name, step.name, step.results[0]);
    // A loop stands for its records of scalars.
    std::erase_if(output.arrays, [&](const SavedArray& array) {
      return has_records && is_own(array) && (array.rounds_per_entry == 0 || array.shape.size() > 1);
    });
  }
  if (output.arrays.empty())
    refuse({}, "the loop '{}' has no record of single numbers, so there is nothing to plot; add one with 'record'",
           output.steps[0].name);
  if (output.arrays.size() > most_lines) refuse({}, "a plot may have {} lines at most", most_lines);
  for (const SavedArray& array : output.arrays) {
    if (array.shape.size() != 1)
      refuse({}, "a .svg file plots arrays with one axis, but '{}' is {}; to show an image, save it as .png",
             array.name, describe(array.shape));
  }
}

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<PlotSink>(output, context);
}

}  // namespace slabflow::svg
