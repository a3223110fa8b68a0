#include "plugins/fourier/stockham.cuh"
#include "plugins/fourier/transform.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

constexpr int most_team_threads = 512;

/// Threads stand idle in some stages if that spares them a second round in others.
int team_threads(int length, const std::vector<int>& radices) {
  const int least = radices.back();
  const int radix = 2 * least > radices.front() && length / least <= most_team_threads ? least : radices.front();
  return std::min(length / radix, most_team_threads);
}

TeamLayout team_for(const TableLayout& table, const std::vector<int>& radices, const Lines& lines, Index point_bytes,
                    int capability) {
  const Index most_bytes = capability < 80 ? 64 << 10 : 99 << 10;
  TeamLayout team{table, team_threads(table.padded, radices), 1, false, true};
  const bool neighbours = lines.axis_count > 0 && lines.axes[0].from == 1 && lines.axes[0].to == 1;
  team.across = neighbours || team.threads == 1;
  team.skewed = team.slots() * point_bytes <= most_bytes;
  // Lines that lie across are read in stretches as wide as the thread block, which should be whole cache lines.
  const auto wants_more = [&] {
    const int threads = team.width * team.threads;
    return threads <= 128 || (team.across && team.width * point_bytes < 128 && threads <= 256);
  };
  while (wants_more() && Index{2} * team.width * team.slots() * point_bytes <= most_bytes) team.width *= 2;
  return team;
}

/// The side with real elements must begin each line on an even one.
bool is_paired(Sweep sweep, const Lines& lines, Index point_bytes) {
  const bool reads = sweep == Sweep::from_pairs;
  const auto is_even = [&](const Lines::Axis& axis) {
    return axis.extent == 1 || (reads ? axis.from : axis.to) % 2 == 0;
  };
  return reinterpret_cast<uintptr_t>(reads ? lines.from : lines.to) % point_bytes == 0 &&
         (!reads || lines.from_first % 2 == 0) && std::all_of(lines.axes, lines.axes + lines.axis_count, is_even);
}

LineForm form_of(Sweep sweep, const Lines& lines, Index point_bytes, Gaps gaps) {
  const bool is_contiguous = lines.from_step == 1 && lines.to_step == 1;
  const auto clips = [](const Lines::Axis& axis) { return axis.limit >= 0; };
  return {gaps, is_contiguous, is_contiguous && is_paired(sweep, lines, point_bytes),
          std::min(lines.from_count, lines.to_count) == highest<int32_t> &&
              std::none_of(lines.axes, lines.axes + lines.axis_count, clips),
          lines.filter != nullptr};
}

}  // namespace

void Transform::run_cuda(const Call& call, Lines lines, std::byte* workspace, Gaps gaps) const {
  const Stages& own = stages(true);
  const std::vector<int> radices = own.radices.empty() ? std::vector{1} : own.radices;
  const Index point_bytes = 2 * bytes_of(real_);
  const TeamLayout team = team_for(layout_, radices, lines, point_bytes, call->capability);
  if (team.across && lines.first_extent >= 4U * team.width) {
    lines.axes[0].extent = static_cast<uint32_t>(round_up(lines.first_extent, team.width));
    lines.count = lines.count / lines.first_extent * lines.axes[0].extent;
  }
  call.upload(workspace, own.table.data(), std::ssize(own.table));
  lines.tables = workspace;

  const LineForm form = form_of(sweep_, lines, point_bytes, gaps);
  std::string body =
      joined("sweep_lines<", real_, ", Sweep{", static_cast<int>(sweep_), "}, LineForm{Gaps{", static_cast<int>(gaps),
             "}, ", form.is_contiguous, ", ", form.is_paired, ", ", form.is_whole, ", ", form.is_filtered,
             "}, TeamLayout{{", layout_.length, ", ", layout_.padded, "}, ", team.threads, ", ", team.width, ", ",
             team.across, ", ", team.skewed, "}");
  Index points_of_thread = 0;
  for (const int radix : radices) {
    append(body, ", ", radix);
    points_of_thread = std::max(points_of_thread, ceil_div(layout_.padded / radix, team.threads) * radix);
  }
  // A multiprocessor has 64 registers for each of 1,024 threads, and the points may take half of them.
  const Index threads = Index{team.threads} * team.width;
  const Index resident =
      std::max<Index>((points_of_thread * point_bytes <= 128 ? 1024 : 512) / round_up(threads, 32), 1);
  call.launch({fourier_headers,
               kernel_source("plugins/fourier/stockham.cuh", joined(threads, ", ", resident), "transform_lines",
                             "const __grid_constant__ Lines lines", body + ">(lines);"),
               "transform_lines",
               {ceil_div(lines.count, team.width), 1, 1},
               {threads, 1, 1},
               team.slots() * point_bytes * team.width},
              &lines);
}

}  // namespace slabflow
