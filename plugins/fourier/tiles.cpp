#include "plugins/fourier/tiles.hpp"

namespace slabflow {
namespace {

constexpr std::array<std::pair<const char*, Index TiledAxis::*>, 5> tile_options{{{"count", &TiledAxis::count},
                                                                                  {"taps", &TiledAxis::taps},
                                                                                  {"before", &TiledAxis::before},
                                                                                  {"length", &TiledAxis::length},
                                                                                  {"step", &TiledAxis::step}}};
constexpr Index flag_bytes = 256;

/// The time for an element of the result, in no particular unit.
double cost_of(const std::vector<TiledAxis>& axes) {
  // Moving a line through memory costs as much as `sweep_cost` stages of radix 2. Large tiles leave the caches and idle
  // the ranks.
  constexpr double sweep_cost = 8;
  constexpr double dear_volume = 1 << 25;
  double growth = 1;
  double work = 0;
  double volume = 1;
  double taps = 1;
  for (const TiledAxis& axis : axes) {
    if (axis.length == 1) continue;
    growth *= static_cast<double>(ceil_div(axis.count, axis.step) * axis.length) / static_cast<double>(axis.count);
    work += sweep_cost + std::log2(axis.length);
    volume *= static_cast<double>(axis.length);
    taps *= static_cast<double>(axis.taps);
  }
  return growth * work * (1 + volume / std::max(dear_volume, 64 * taps));
}

std::vector<TiledAxis> tilings_of(TiledAxis axis, Index multiple, Index longest) {
  std::vector<TiledAxis> tilings;
  const auto fast_from = [&](Index least) { return multiple * fast_length(ceil_div(least, multiple)); };
  for (axis.length = fast_from(std::max<Index>(axis.taps, 2)); axis.length <= longest;
       axis.length = fast_from(axis.length + 1)) {
    const bool is_whole = axis.length >= axis.whole_length();
    axis.step = is_whole ? axis.count : round_down(axis.length - axis.taps + 1, multiple);
    if (axis.step > 0) tilings.push_back(axis);
    if (is_whole) break;
  }
  return tilings;
}

}  // namespace

int real_axis_of(const std::vector<TiledAxis>& axes) {
  const auto last = static_cast<int>(axes.size()) - 1;
  for (int axis = last; axis >= 0; --axis) {
    if (axes[axis].taps > 1) return axis;
  }
  return last;
}

void choose_tiles(DType real, std::vector<TiledAxis>& axes) {
  std::vector<std::vector<TiledAxis>> choices(axes.size());
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    const Index multiple = axis == real_axis_of(axes) ? 2 : 1;
    if (axes[axis].taps == 1 && multiple == 1) continue;
    choices[axis] = tilings_of(axes[axis], multiple, multiple * longest_line(real));
    axes[axis] = choices[axis].at(0);
  }
  for (bool has_improved = true; std::exchange(has_improved, false);) {
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      for (const TiledAxis& choice : choices[axis]) {
        const double before = cost_of(axes);
        const TiledAxis replaced = std::exchange(axes[axis], choice);
        if (cost_of(axes) < before) {
          has_improved = true;
        } else {
          axes[axis] = replaced;
        }
      }
    }
  }
}

/// The spectra of a block's tiles, one after another in the workspace.
class TileCorrelation::Spectra {
 public:
  Spectra(const std::vector<TiledAxis>& axes, const Index* shape) : axes_(axes), real_axis_(real_axis_of(axes)) {
    // An axis that is not transformed has a tile for each element. Those after the real axis stay the fastest.
    const auto count = static_cast<int>(axes.size());
    for (int axis = count - 1; axis >= 0; --axis) {
      tiles_[axis] = ceil_div(shape[axis], axes[axis].step);
      points_[axis] = axis == real_axis_ ? axes[axis].length / 2 + 1 : axes[axis].length;
      if (axis > real_axis_) tile_strides_[axis] = std::exchange(size_, size_ * tiles_[axis]);
      if (axis <= real_axis_) point_strides_[axis] = std::exchange(size_, size_ * points_[axis]);
      if (axis == real_axis_ && size_ > 64) size_ = round_up(size_, 8);
    }
    for (int axis = real_axis_; axis >= 0; --axis) tile_strides_[axis] = std::exchange(size_, size_ * tiles_[axis]);
  }

  Index size() const { return size_; }

  /// The first pass, from the array.
  Lines gathering(const Block& input, const Block& output, void* spectra) const {
    Lines lines = lines_between(input.data, input.strides[real_axis_], spectra, point_strides_[real_axis_]);
    for (int axis = input.ndim - 1; axis >= 0; --axis) {
      const TiledAxis& own = axes_[axis];
      const Index shift = output.origin[axis] - own.before - input.origin[axis];
      const Index stride = input.strides[axis];
      lines.from_first += shift * stride;
      Lines::Axis tiles{extent(tiles_[axis]), own.step * stride, tile_strides_[axis], 0};
      if (own.length > 1) {
        if (axis != real_axis_) add_axis(lines, {extent(own.length), stride, point_strides_[axis], 0, 1});
        // The block may hold more than was asked for, which must not change any rounding.
        clip(tiles, axis, shift, std::min(input.shape[axis], shift + output.shape[axis] + reach_of(own)));
      }
      add_axis(lines, tiles);
    }
    return lines;
  }

  /// A pass in place. The axes up to `finished` have been transformed back, and only the first `step` points along each
  /// are still needed.
  Lines within(int along, void* spectra, const Block* filter, int finished) const {
    Lines lines = lines_between(spectra, point_strides_[along], spectra, point_strides_[along]);
    if (filter != nullptr) use(*filter, along, lines);
    if (finished >= along) lines.to_count = static_cast<int32_t>(axes_[along].step);
    const auto add_tiles = [&](int axis) {
      add_axis(lines, {extent(tiles_[axis]), tile_strides_[axis], tile_strides_[axis], 0});
    };
    for (auto axis = static_cast<int>(axes_.size()) - 1; axis > real_axis_; --axis) add_tiles(axis);
    for (int axis = real_axis_; axis >= 0; --axis) {
      if (axis == along) continue;
      add_axis(lines, {extent(axis <= finished ? axes_[axis].step : points_[axis]), point_strides_[axis],
                       point_strides_[axis], filter != nullptr ? filter->strides[axis] : 0});
    }
    for (int axis = real_axis_; axis >= 0; --axis) add_tiles(axis);
    return lines;
  }

  /// The last pass, to the result.
  Lines scattering(const void* spectra, const Block* filter, const Block& output) const {
    Lines lines = lines_between(spectra, point_strides_[real_axis_], output.data, output.strides[real_axis_]);
    if (filter != nullptr) use(*filter, real_axis_, lines);
    lines.to_count = static_cast<int32_t>(axes_[real_axis_].step);
    double volume = 1;
    for (int axis = output.ndim - 1; axis >= 0; --axis) {
      const TiledAxis& own = axes_[axis];
      const Index stride = output.strides[axis];
      Lines::Axis tiles{extent(tiles_[axis]), tile_strides_[axis], own.step * stride, 0};
      if (own.length > 1) {
        if (axis != real_axis_) add_axis(lines, {extent(own.step), point_strides_[axis], stride, 0, 1});
        clip(tiles, axis, 0, output.shape[axis]);
      }
      add_axis(lines, tiles);
      volume *= static_cast<double>(own.length);
    }
    lines.scale = 1 / volume;
    return lines;
  }

  /// How many more elements a tile reads than it gives.
  static Index reach_of(const TiledAxis& axis) { return axis.length - axis.step; }

 private:
  static uint32_t extent(Index count) { return static_cast<uint32_t>(count); }
  static void use(const Block& filter, int along, Lines& lines) {
    lines.filter = filter.data;
    lines.filter_step = filter.strides[along];
  }
  void clip(Lines::Axis& tiles, int axis, Index shift, Index limit) const {
    tiles.weight = static_cast<int32_t>(axes_[axis].step);
    tiles.shift = static_cast<int32_t>(shift);
    tiles.limit = static_cast<int32_t>(limit);
    tiles.runs_along = axis == real_axis_;
  }

  const std::vector<TiledAxis>& axes_;
  int real_axis_;
  std::array<Index, max_axes> tiles_{};
  std::array<Index, max_axes> points_{};
  std::array<Index, max_axes> tile_strides_{};
  std::array<Index, max_axes> point_strides_{};
  Index size_ = 1;
};

Schema TileCorrelation::schema() {
  Schema schema{.name = "_correlate_tiles",
                .pattern = SLABFLOW_DECLARED,
                .min_inputs = 2,
                .max_inputs = 3,
                .complex_use = SLABFLOW_TAKES_COMPLEX};
  for (const auto& option : tile_options)
    schema.options.push_back(
        {.name = option.first, .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_PER_AXIS});
  return schema;
}

std::vector<Setting> TileCorrelation::settings_of(const std::vector<TiledAxis>& axes) {
  std::vector<Setting> settings;
  for (const auto& [name, member] : tile_options) {
    Setting& setting = settings.emplace_back(Setting::list(name, {}));
    for (const TiledAxis& axis : axes) setting.numbers.push_back(static_cast<double>(axis.*member));
  }
  return settings;
}

TileCorrelation::TileCorrelation(const Request& request, Signature& signature)
    : real_(request.input().dtype), axes_(request.input().ndim) {
  Array result = request.input();
  InputAccess access(0, result);
  for (int axis = 0; axis < result.ndim; ++axis) {
    TiledAxis& own = axes_[axis];
    for (const auto& [name, member] : tile_options) own.*member = request.integer(name, axis);
    access.follow(axis, axis, 1, -own.before, Spectra::reach_of(own) + 1);
    signature.granule(axis, own.step);
    if (own.length > 1) result.shape[axis] = result.bound[axis] = own.count;
  }
  signature.access(access);
  for (int i = 1; i < request.input_count(); ++i) signature.access(InputAccess(i, request.input(i)));
  signature.result(result);

  std::vector<int> others;
  const int real_axis = real_axis_of(axes_);
  for (int axis = 0; axis < real_axis; ++axis) {
    if (axes_[axis].length > 1) others.push_back(axis);
  }
  if (others.empty()) keep_lines_together(signature, result, [&](int axis) { return axis != real_axis; });
  const auto add = [&](int axis, Sweep sweep) { passes_.push_back({axis, sweep, {real_, sweep, axes_[axis].length}}); };
  add(real_axis, Sweep::from_pairs);
  for (size_t i = others.size(); i-- > 0;) add(others[i], i == 0 ? Sweep::filter : Sweep::forward);
  for (size_t i = 1; i < others.size(); ++i) add(others[i], Sweep::inverse);
  add(real_axis, Sweep::to_pairs);
}

Index TileCorrelation::workspace_bytes(const Index* shape, bool on_gpu) const {
  Index most = 0;
  for (const Pass& pass : passes_) most = std::max(most, pass.transform.workspace_bytes(on_gpu));
  return flag_bytes + round_up(Spectra(axes_, shape).size() * 2 * bytes_of(real_), 256) + most;
}

void TileCorrelation::run(const Call& call, bool on_gpu) const {
  const Spectra layout(axes_, call.output().shape);
  auto* flag = static_cast<int32_t*>(call->workspace);
  std::byte* spectra = static_cast<std::byte*>(call->workspace) + flag_bytes;
  std::byte* rest = spectra + round_up(layout.size() * 2 * bytes_of(real_), 256);
  const auto correlate = [&](const Block& filter, Gaps gaps) {
    for (const auto& [axis, sweep, transform] : passes_) {
      const bool is_outer = sweep == Sweep::from_pairs || sweep == Sweep::to_pairs;
      Lines lines{};
      if (sweep == Sweep::from_pairs) lines = layout.gathering(call.input(), call.output(), spectra);
      if (sweep == Sweep::to_pairs)
        lines = layout.scattering(spectra, passes_.size() == 2 ? &filter : nullptr, call.output());
      if (!is_outer)
        lines = layout.within(axis, spectra, sweep == Sweep::filter ? &filter : nullptr,
                              sweep == Sweep::forward ? -1 : axis);
      lines.has_gaps = flag;
      transform.run(call, on_gpu, lines, rest, is_outer ? gaps : Gaps::kept);
    }
  };
  if (call.input_count() == 2) return correlate(call.input(1), Gaps::kept);
  int32_t has_gaps = 0;
  call.upload(flag, &has_gaps, sizeof(has_gaps));
  correlate(call.input(1), Gaps::zeroed);
  call.download(&has_gaps, flag, sizeof(has_gaps));
  if (has_gaps != 0) correlate(call.input(2), Gaps::marked);
}

}  // namespace slabflow
