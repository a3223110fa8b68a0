#include "plugins/fourier/transform.hpp"

#include <complex>
#include <numbers>

namespace slabflow {
namespace {

using Exact = std::complex<long double>;

/// A greater radix would not fit the CPU's registers.
constexpr std::array cpu_radices{13, 11, 8, 7, 5, 4, 3, 2};
constexpr std::array gpu_radices{16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2};

Index without_factors_up_to(Index greatest, Index number) {
  for (Index factor = 2; factor <= greatest; ++factor) {
    while (number % factor == 0) number /= factor;
  }
  return number;
}

/// Splits the length into the fewest factors from `choices`, in their order. Of equally few, it takes the most alike.
/// The result is empty if the length has no such factors.
std::vector<int> radices_of(int length, std::span<const int> choices) {
  std::vector<int> best;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (length == choices[i]) return {length};
    std::vector<int> all =
        length % choices[i] == 0 ? radices_of(length / choices[i], choices.subspan(i)) : std::vector<int>{};
    if (all.empty()) continue;
    all.insert(all.begin(), choices[i]);
    if (best.empty() || all.size() < best.size() || (all.size() == best.size() && all.back() > best.back())) best = all;
  }
  return best;
}

/// exp(-2 pi i k / n), which is exact on the axes.
Exact root(Index k, Index n) {
  const Index quarters = (8 * (k % n) + n) / (2 * n);
  Exact turned = std::polar(1.0L, std::numbers::pi_v<long double> / 2 * (quarters * n - 4 * (k % n)) / n);
  for (Index turn = 0; turn < quarters; ++turn) turned = {turned.imag(), -turned.real()};
  return turned;
}

/// A plain transform in long doubles. `roots` are those of a multiple of its length.
std::vector<Exact> spectrum_of(const std::vector<Exact>& points, const std::vector<Exact>& roots) {
  const size_t length = points.size();
  if (length == 1) return points;
  size_t factor = 2;
  while (length % factor != 0) ++factor;
  std::vector<Exact> sums(length);
  for (size_t first = 0; first < factor; ++first) {
    std::vector<Exact> part;
    for (size_t i = first; i < length; i += factor) part.push_back(points[i]);
    part = spectrum_of(part, roots);
    for (size_t k = 0; k < length; ++k)
      sums[k] += part[k % part.size()] * roots[first * k % length * (roots.size() / length)];
  }
  return sums;
}

/// Bluestein's algorithm makes a transform of any length from a convolution with a chirp.
void add_chirp(const TableLayout& layout, std::vector<Exact>& table) {
  std::vector<Exact> both_ways(layout.padded);
  std::vector<Exact> roots(layout.padded);
  for (Index k = 0; k < layout.padded; ++k) roots[k] = root(k, layout.padded);
  for (Index i = 0; i < layout.length; ++i) {
    const Exact chirp = table[layout.chirp() + i] = root(i * i, Index{2} * layout.length);
    both_ways[i] = both_ways[(layout.padded - i) % layout.padded] = std::conj(chirp) / (1.0L * layout.padded);
  }
  std::ranges::copy(spectrum_of(both_ways, roots), table.begin() + layout.chirp_spectrum());
}

std::vector<Exact> table_of(const TableLayout& layout, const std::vector<int>& radices) {
  std::vector<Exact> table(layout.size());
  Index done = 1;
  for (const int radix : radices) {
    for (Index i = done; i < done * radix; ++i) table[i - 1] = root(i / done * (i % done), done * radix);
    done *= radix;
  }
  for (Index k = 0; k <= layout.length; ++k) table[layout.pair_roots() + k] = root(k, Index{2} * layout.length);
  if (layout.padded > layout.length) add_chirp(layout, table);
  return table;
}

template <class T>
std::vector<std::byte> rounded(const std::vector<Exact>& table) {
  const std::vector<std::complex<T>> numbers(table.begin(), table.end());
  const auto bytes = std::as_bytes(std::span(numbers));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

Index fast_length(Index least) {
  Index best = highest<Index>;
  for (Index sevens = 1; sevens < 7 * least; sevens *= 7) {
    for (Index fives = sevens; fives < 5 * least; fives *= 5) {
      for (Index odd = fives; odd < 3 * least; odd *= 3)
        best = std::min(best, odd * static_cast<Index>(std::bit_ceil(static_cast<uint64_t>(ceil_div(least, odd)))));
    }
  }
  return best;
}

Lines lines_between(const void* from, Index from_step, void* to, Index to_step) {
  Lines lines{};
  lines.from = from;
  lines.to = to;
  lines.from_step = from_step;
  lines.to_step = to_step;
  lines.from_count = lines.to_count = highest<int32_t>;
  lines.scale = 1;
  lines.count = lines.first_extent = 1;
  return lines;
}

void add_axis(Lines& lines, const Lines::Axis& axis) {
  const auto is_plain = [](const Lines::Axis& one) { return one.weight == 0 && one.shift == 0 && one.limit < 0; };
  if (axis.extent == 1 && is_plain(axis)) return;
  lines.count *= axis.extent;
  Lines::Axis& inner = lines.axes[std::max(lines.axis_count - 1, 0)];
  if (lines.axis_count > 0 && is_plain(axis) && is_plain(inner) && axis.from == inner.from * inner.extent &&
      axis.to == inner.to * inner.extent && axis.filter == inner.filter * inner.extent) {
    inner.extent *= axis.extent;
  } else {
    lines.axes[lines.axis_count++] = axis;
  }
  lines.first_extent = lines.axes[0].extent;
}

TableLayout Transform::layout_of(Sweep sweep, Index length) {
  const Index points = sweep == Sweep::from_pairs || sweep == Sweep::to_pairs ? length / 2 : length;
  const Index padded = without_factors_up_to(cpu_radices[0], points) == 1 ? points : fast_length(2 * points - 1);
  return {static_cast<int>(points), static_cast<int>(padded)};
}

Transform::Transform(DType real, Sweep sweep, Index length)
    : real_(real), sweep_(sweep), layout_(layout_of(sweep, length)) {}

Index Transform::workspace_bytes(bool on_gpu) const {
  // The CPU has two buffers, and a third for a filter.
  return round_up(on_gpu ? layout_.size() * 2 * bytes_of(real_) : Index{3} * (layout_.padded + 1) * 2 * vector_bytes,
                  256);
}

const Transform::Stages& Transform::stages(bool on_gpu) const {
  LazyStages& lazy = stages_->at(on_gpu ? 1 : 0);
  std::call_once(lazy.once, [&] {
    std::vector<int> radices = radices_of(layout_.padded, on_gpu ? std::span<const int>(gpu_radices) : cpu_radices);
    const std::vector<Exact> table = table_of(layout_, radices);
    lazy.stages = {std::move(radices), real_ == SLABFLOW_FLOAT32 ? rounded<float>(table) : rounded<double>(table)};
  });
  return lazy.stages;
}

}  // namespace slabflow
