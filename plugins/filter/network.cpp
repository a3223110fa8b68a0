// The windows of a tile share a core. It is sorted once, and those of its elements that are too far from the middle to
// be any window's median are dropped. Then the tile is halved, each half merges in what its own core adds, and so on.
// The idea is that of Adams, "Fast median filters using separable sorting networks" (2021).
#include "plugins/filter/network.hpp"

#include <map>
#include <optional>
#include <unordered_map>

namespace slabflow {
namespace {

using Kind = Network::Node::Kind;
using Sorted = std::vector<int>;

struct Range {
  Offset lo{};
  Offset hi{1, 1, 1, 1, 1, 1};

  int extent(int axis) const { return hi.at(axis) - lo.at(axis); }
  Range with(int axis, int from, int to) const {
    Range range = *this;
    range.lo.at(axis) = from;
    range.hi.at(axis) = to;
    return range;
  }
  auto operator<=>(const Range&) const = default;
};

/// The choices that are worth trying in every combination.
struct Strategy {
  Offset root;  ///< the tile that shares one core
  bool halves_last_axis_first;
  bool sorts_rows_first;
  int parity;  ///< of the positions at which a box is cut for sorting
};

class Builder {
 public:
  Builder(const Reach& window, const Strategy& strategy)
      : window_(window), strategy_(strategy), count_(static_cast<int>(window.volume())) {}

  Network build(const Offset& tile, int axes) {
    Offset roots{};
    for (int axis = 0; axis < axes; ++axis) roots.at(axis) = tile.at(axis) / strategy_.root.at(axis);
    for_each_offset(roots.data(), axes, [&](const Offset& number) {
      Range root;
      for (int axis = 0; axis < axes; ++axis)
        root =
            root.with(axis, number.at(axis) * strategy_.root.at(axis), (number.at(axis) + 1) * strategy_.root.at(axis));
      const Sorted core = sorted(core_of(root));
      solve(root, core, 0, static_cast<int>(core.size()));
    });
    return pruned();
  }

 private:
  Range core_of(const Range& tile) const {
    Range core;
    for (int axis = 0; axis < max_axes; ++axis)
      core = core.with(axis, tile.hi.at(axis) - 1 - window_.before.at(axis),
                       tile.lo.at(axis) + window_.after.at(axis) + 1);
    return core;
  }

  static int first_long_axis(const Range& range, bool from_last) {
    for (int i = 0; i < max_axes; ++i) {
      const int axis = from_last ? max_axes - 1 - i : i;
      if (range.extent(axis) > 1) return axis;
    }
    return -1;
  }

  /// `candidates` are those of the `seen` elements of the core that rank from `first_rank` on.
  void solve(const Range& tile, Sorted candidates, int first_rank, int seen) {
    const int median = count_ / 2;
    candidates.resize(std::min<size_t>(candidates.size(), median - first_rank + 1));
    const int dropped = std::max(median - (count_ - seen) - first_rank, 0);
    candidates.erase(candidates.begin(), candidates.begin() + dropped);
    const int axis = first_long_axis(tile, strategy_.halves_last_axis_first);
    if (axis < 0) {
      results_[tile.lo] = candidates[0];
      return;
    }
    const Range core = core_of(tile);
    const int half = tile.extent(axis) / 2;
    for (const bool upper : {false, true}) {
      const int from = upper ? core.hi.at(axis) : core.lo.at(axis) - half;
      const Sorted added = sorted(core.with(axis, from, from + half));
      const int first = tile.lo.at(axis) + (upper ? half : 0);
      solve(tile.with(axis, first, first + half), merged(candidates, added), first_rank + dropped,
            seen + static_cast<int>(added.size()));
    }
  }

  /// Boxes are cut at the same places wherever they begin, so that their parts recur.
  Sorted sorted(const Range& box) {
    if (const auto known = sorted_.find(box); known != sorted_.end()) return known->second;
    const int axis = first_long_axis(box, !strategy_.sorts_rows_first);
    if (axis < 0) {
      all_.elements.push_back(box.lo);
      return sorted_[box] = {node(Kind::element, static_cast<int>(all_.elements.size()) - 1, 0)};
    }
    int cut = box.lo.at(axis) + box.extent(axis) / 2;
    if (box.extent(axis) > 2 && (cut & 1) != strategy_.parity) ++cut;
    const Sorted lower = sorted(box.with(axis, box.lo.at(axis), cut));
    return sorted_[box] = merged(lower, sorted(box.with(axis, cut, box.hi.at(axis))));
  }

  /// Batcher's odd-even merge, for any two lengths.
  Sorted merged(const Sorted& a, const Sorted& b) {
    if (a.empty() || b.empty()) return a.empty() ? b : a;
    if (a.size() == 1 && b.size() == 1) return {node(Kind::least, a[0], b[0]), node(Kind::greatest, a[0], b[0])};
    const auto every_other = [](const Sorted& list, size_t first) {
      Sorted taken;
      for (size_t i = first; i < list.size(); i += 2) taken.push_back(list[i]);
      return taken;
    };
    const Sorted even = merged(every_other(a, 0), every_other(b, 0));
    const Sorted odd = merged(every_other(a, 1), every_other(b, 1));
    Sorted all{even[0]};
    for (size_t i = 0; i < odd.size() || i + 1 < even.size(); ++i) {
      if (i < odd.size() && i + 1 < even.size()) {
        all.insert(all.end(), {node(Kind::least, odd[i], even[i + 1]), node(Kind::greatest, odd[i], even[i + 1])});
      } else {
        all.push_back(i < odd.size() ? odd[i] : even[i + 1]);
      }
    }
    return all;
  }

  int node(Kind kind, int a, int b) {
    if (kind != Kind::element && a > b) std::swap(a, b);
    const auto [entry, is_new] = numbers_.emplace((Index{a} << 32 | b) * 4 + static_cast<int>(kind), all_.nodes.size());
    if (is_new) all_.nodes.push_back({kind, a, b});
    return entry->second;
  }

  /// Gives the network without the nodes that no median depends on.
  Network pruned() const {
    std::vector<bool> needed(all_.nodes.size());
    for (const auto& result : results_) needed[result.second] = true;
    for (size_t i = needed.size(); i-- > 0;) {
      if (needed[i] && all_.nodes[i].kind != Kind::element) needed[all_.nodes[i].a] = needed[all_.nodes[i].b] = true;
    }
    Network network{all_.elements, {}, {}};
    std::vector<int> moved(needed.size());
    for (size_t i = 0; i < needed.size(); ++i) {
      if (!needed[i]) continue;
      const Network::Node& old = all_.nodes[i];
      moved[i] = static_cast<int>(network.nodes.size());
      network.nodes.push_back(old.kind == Kind::element ? old : Network::Node{old.kind, moved[old.a], moved[old.b]});
    }
    for (const auto& [offset, result] : results_) network.results.push_back({offset, moved[result]});
    return network;
  }

  Reach window_;
  Strategy strategy_;
  int count_;
  Network all_;
  std::unordered_map<Index, int> numbers_;
  std::map<Range, Sorted> sorted_;
  std::map<Offset, int> results_;
};

}  // namespace

Network median_network(const Reach& window, const Offset& tile, int axes) {
  // Along each axis the root is the longest that leaves a core, or half of that.
  Offset longest{1, 1, 1, 1, 1, 1};
  Offset choices{};
  for (int axis = 0; axis < axes; ++axis) {
    while (longest.at(axis) < tile.at(axis) && 2 * longest.at(axis) <= window.size(axis)) longest.at(axis) *= 2;
    choices.at(axis) = longest.at(axis) > 1 ? 2 : 1;
  }
  std::optional<Network> best;
  for_each_offset(choices.data(), axes, [&](const Offset& halved) {
    Offset root = longest;
    for (int axis = 0; axis < axes; ++axis) root.at(axis) >>= halved.at(axis);
    for (int flags = 0; flags < 8; ++flags) {
      Network network = Builder(window, {root, (flags & 1) != 0, (flags & 2) != 0, flags >> 2}).build(tile, axes);
      if (!best || network.nodes.size() < best->nodes.size()) best = std::move(network);
    }
  });
  return std::move(best).value();
}

}  // namespace slabflow
