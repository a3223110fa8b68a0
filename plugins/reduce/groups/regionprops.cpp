#include "plugins/reduce/groups/regionprops.hpp"

#include <numbers>

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/groups/eigenvalues.hpp"
#include "plugins/reduce/groups/expansions.hpp"
#include "plugins/reduce/groups/open_rows.hpp"

namespace slabflow {

Schema RegionProperties::schema() {
  return {.name = "regionprops",
          .help =
              "Measures each object in an array of integer labels, as scikit-image does. Only labels above 0 count as "
              "objects.",
          .result_help =
              "A table with a row for each label that occurs, in ascending order. Its columns are .label, .area, "
              ".centroid, .bbox, .equivalent_diameter and .axis_lengths, and with intensity also .sum, .mean, .std, "
              ".min, .max and .centroid_weighted. .count is the number of rows.",
          .pattern = SLABFLOW_KEYED,
          .options = {{.name = "intensity",
                       .kind = SLABFLOW_OPTION_INPUT,
                       .help = "The image whose values are measured in each object. It has the shape of the labels, or "
                               "broadcasts to it."},
                      {.name = "spacing",
                       .flags = SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_SPACING,
                       .default_text = "1",
                       .minimum = 0,
                       .help = "The distance between neighbouring elements. It scales positions and sizes, except "
                               ".bbox, which stays in indices."},
                      ReducedAxes::axes_option(
                          "The axes along which area, diameter and axis lengths are measured, such as [1, 2] for "
                          "flat objects in a stack of frames.")},
          .example = "{op: regionprops, input: labels, intensity: volume}"};
}

RegionProperties::RegionProperties(const Request& request, Signature& signature)
    : ndim_(request.input().ndim), bound_(point_of(request.input().bound, ndim_)) {
  const Array& labels = request.input();
  if (ndim_ == 0) throw std::invalid_argument("its input must be an array, not a scalar");
  if (is_real(labels.dtype))
    throw std::invalid_argument(joined("its input must be labels, which are integers, not ", name_of(labels.dtype),
                                       "; make labels with op: label, and give the image to measure as 'intensity'"));
  for (int axis = 0; axis < ndim_; ++axis) {
    spacing_[axis] = request.number("spacing", axis);
    if (spacing_[axis] == 0 || std::isinf(spacing_[axis]))
      throw OptionError("spacing", "'spacing' must be finite and above 0");
    if (std::ranges::count(request.numbers("axes"), axis) == 0) continue;
    axes_.push_back(axis);
    volume_ *= spacing_[axis];
  }
  if (axes_.empty()) throw OptionError("axes", "'axes' must name at least one axis");
  declare_keyed(signature);
  unstable(signature).found_axes = 1;
  int columns = 0;
  const auto column = [&](const char* name, DType dtype, Index width = 0) {
    const std::array shape{element_count(labels.bound, ndim_), width};
    signature.result(array_of(dtype, std::span(shape).first(width > 0 ? 2 : 1)), name);
    unstable(signature).roles[columns++] = SLABFLOW_FROM_ROWS;
  };
  column("label", SLABFLOW_INT64);
  column("area", request.given("spacing") ? SLABFLOW_FLOAT64 : SLABFLOW_INT64);
  column("centroid", SLABFLOW_FLOAT64, ndim_);
  column("bbox", SLABFLOW_INT64, Index{2} * ndim_);
  column("equivalent_diameter", SLABFLOW_FLOAT64);
  column("axis_lengths", SLABFLOW_FLOAT64, std::ssize(axes_));
  if (request.given("intensity")) {
    require_broadcast(request, "intensity");
    const DType element = intensity_.emplace(request.input(1).dtype);
    column("sum", is_real(element) ? SLABFLOW_FLOAT64 : SLABFLOW_INT64);
    column("mean", SLABFLOW_FLOAT64);
    column("std", SLABFLOW_FLOAT64);
    column("min", element);
    column("max", element);
    column("centroid_weighted", SLABFLOW_FLOAT64, ndim_);
  }
  signature.result(SLABFLOW_INT64, "count");
}

void RegionProperties::finish(const Outcome& outcome) const {
  *outcome.result<Index>(static_cast<int>(intensity_ ? Column::centroid_weighted : Column::axis_lengths) + 1) =
      outcome->state[0];
}

Fold RegionProperties::fold_of(Column column) const {
  const Fold sum = is_real(intensity_.value_or(SLABFLOW_BOOL)) ? Fold::sum : Fold::whole_sum;
  const std::array folds{sum, Fold::mean, Fold::std, Fold::least, Fold::greatest, sum};
  return folds.at(static_cast<int>(column) - static_cast<int>(Column::sum));
}

bool RegionProperties::combine(std::span<const RowWords> rows, std::vector<Index>& combined) const {
  Region all(ndim_);
  combined.clear();
  merge_rows(rows, all).pack(combined);
  return true;
}

// In the second and third shuffles, one word comes before the packed region. In the second it is a 1, so that the
// shuffle counts the labels. In the third it is the label.
void RegionProperties::regroup(int shuffle, const KeyGroup& group, RowEmitter& later, Index& length) const {
  std::vector<Index> row;
  if (shuffle == 0) {
    row.reserve(group.rows[0].size() + 1);
    if (group.rows.size() == 1) row.assign(group.rows[0].begin(), group.rows[0].end());
    if (group.rows.size() > 1) combine(group.rows, row);
    row.insert(row.begin(), 1);
    return later.emit(1, group.key, row);
  }
  row.assign(group.rows[0].begin(), group.rows[0].end());
  row[0] = group.key;
  later.emit(2, group.before, row);
  length = std::max(length, group.before + 1);
}

void RegionProperties::run_cpu(const Call& call) const {
  if (RowEmitter* emitter = emitter_of(call)) return measure(call, *emitter);
  write(static_cast<Column>(call->result), call.output(), *reader_of(call));
}

RegionProperties::Parts RegionProperties::parts_for(ResultSet used) const {
  const auto uses = [&](Column column) { return used[static_cast<int>(column)]; };
  Region::Parts parts{.bounds = uses(Column::bbox),
                      .order = static_cast<int8_t>(uses(Column::axis_lengths) ? 2 : (uses(Column::centroid) ? 1 : 0)),
                      .weighted_centroid = uses(Column::centroid_weighted)};
  Tally::Parts statistics;
  for (const Column column :
       {Column::sum, Column::mean, Column::std, Column::min, Column::max, Column::centroid_weighted}) {
    if (!uses(column)) continue;
    parts.intensity = true;
    statistics.include(fold_of(column));
  }
  return {parts, statistics};
}

void RegionProperties::measure(const Call& call, RowEmitter& emitter) const {
  const Parts parts = parts_for(emitter.used());
  const Index least_label = summary_of(call) != nullptr ? table_in(*summary_of(call)).rows().keys : 1;
  const Block& labels = call.input();
  const int last = ndim_ - 1;
  OpenRows<Region> rows(emitter, {ndim_, parts.region});
  for_each_stretch_of_keys(labels, [&](const Point& start, RowWords keys) {
    if (parts.region.intensity) prefetch_next_row(call.input(1), start, std::ssize(keys));
    for (Index begin = 0, end = 0; begin < std::ssize(keys); begin = end) {
      const Index label = keys[begin];
      while (end + 4 <= std::ssize(keys) &&
             ((keys[end] ^ label) | (keys[end + 1] ^ label) | (keys[end + 2] ^ label) | (keys[end + 3] ^ label)) == 0)
        end += 4;
      while (end < std::ssize(keys) && keys[end] == label) ++end;
      if (label < least_label) continue;
      if (label == highest<Index>) throw std::out_of_range("labels must be below 2^63 - 1");
      Point own = start;
      own[last] += begin;
      Point first = own;
      for (int axis = 0; axis <= last; ++axis) first[axis] += labels.origin[axis];
      Region& region = rows.of(label);
      region.add_run(first, end - begin);
      if (!parts.region.intensity) continue;
      const Block& image = call.input(1);
      with_type(image.dtype, [&](auto zero) {
        region.add_intensities(parts.tally, first, element_at<const Stored<decltype(zero)>>(image, own),
                               image.strides[last], end - begin);
      });
    }
  });
  rows.flush();
}

std::array<double, 2 * max_axes> RegionProperties::geometry(Column column, const Region& region) const {
  std::array<double, 2 * max_axes> entries{};
  const auto dimensions = static_cast<double>(axes_.size());
  const double volume = static_cast<double>(region.area()) * volume_;
  if (column == Column::area) return {volume};
  if (column == Column::equivalent_diameter)
    return {2 * std::pow(volume * std::tgamma(dimensions / 2 + 1), 1 / dimensions) * std::numbers::inv_sqrtpi};
  if (column == Column::axis_lengths) {
    SymmetricMatrix covariance{static_cast<int>(axes_.size())};
    for (int i = 0; i < covariance.size; ++i) {
      for (int j = 0; j <= i; ++j) {
        covariance.at[i][j] = covariance.at[j][i] =
            static_cast<double>(region.covariance(axes_[i], axes_[j]) * spacing_[axes_[i]] * spacing_[axes_[j]]);
      }
    }
    // A solid ellipsoid has this variance along an axis of the length L: L² / (4 × (dimensions + 2)).
    std::ranges::transform(covariance.eigenvalues(), entries.begin(),
                           [&](double variance) { return 2 * std::sqrt((dimensions + 2) * variance); });
    return entries;
  }
  for (int axis = 0; axis < ndim_; ++axis) {
    entries[axis] = column == Column::centroid ? region.centroid(axis) * spacing_[axis]
                                               : static_cast<double>(region.weighted_centroid(axis) * spacing_[axis]);
  }
  return entries;
}

void RegionProperties::write(Column column, const Block& output, const RowReader& reader) const {
  const int first = output.ndim > 1 ? static_cast<int>(output.origin[1]) : 0;
  const int end = first + (output.ndim > 1 ? static_cast<int>(output.shape[1]) : 1);
  Region region(ndim_);
  reader.for_each(keys_for(output), [&](const KeyGroup& group) {
    const Index row = (group.key - output.origin[0]) * output.strides[0];
    const auto give = [&](int entry, auto value) {
      put(output.data, output.dtype, row + (output.ndim > 1 ? (entry - first) * output.strides[1] : 0), value);
    };
    if (column == Column::label) return give(0, group.rows[0][0]);
    merge_rows(std::array{group.rows[0].subspan(1)}, region);
    if (column >= Column::sum && column <= Column::max)
      return region.intensity().put({fold_of(column)}, intensity_.value_or(SLABFLOW_BOOL), output, row);
    if (column == Column::bbox) {
      for (int entry = first; entry < end; ++entry)
        give(entry, entry < ndim_ ? region.first(entry) : region.end(entry - ndim_));
      return;
    }
    const std::array entries = geometry(column, region);
    for (int entry = first; entry < end; ++entry) give(entry, entries[entry]);
  });
}

}  // namespace slabflow
