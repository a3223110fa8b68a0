#include "plugins/objects/distance/thickness.hpp"

#include <bit>
#include <map>
#include <optional>

#include "plugins/objects/distance/distance.hpp"
#include "slabflow/private/modes.hpp"

namespace slabflow {
namespace {

/// Uneven spacing gives a great many different squares, so the cache of Ridge::farthest_in is cleared when it reaches
/// this size.
constexpr size_t most_known_squares = 1 << 15;

void declare_squares(const Request& request, Signature& signature) {
  Array result = array_input(request);
  result.real_dtype = SLABFLOW_FLOAT64;
  signature.result(result);
  unstable(signature).lacks_cuda = is_real(result.dtype) ? 1 : 0;
}

/// Gives those bits of one word that lie from `first` to `end`.
uint64_t bits_between(const uint64_t* words, Index word, Index first, Index end) {
  uint64_t bits = words[word];
  if (word * 64 < first) bits &= ~uint64_t{0} << first % 64;
  if (word * 64 + 64 > end) bits &= ~(~uint64_t{0} << end % 64);
  return bits;
}

/// How far from `middle` the nearest set bit from `first` to `end` is, if there is one.
std::optional<Index> distance_to_bit(const uint64_t* words, Index first, Index middle, Index end) {
  std::optional<Index> least;
  const auto consider = [&](Index distance) { least = std::min(least.value_or(distance), distance); };
  const Index cut = std::clamp(middle, first, end);
  for (Index word = first / 64; word * 64 < cut; ++word) {
    if (const uint64_t bits = bits_between(words, word, first, cut))
      consider(middle - (word * 64 + 63 - std::countl_zero(bits)));
  }
  for (Index word = cut / 64; word * 64 < end; ++word) {
    if (const uint64_t bits = bits_between(words, word, cut, end))
      consider(word * 64 + std::countr_zero(bits) - middle);
  }
  return least;
}

/// Calls body(position) for each set bit from `first` to `end`, and clears it.
template <class Body>
void take_bits(uint64_t* words, Index first, Index end, Body&& body) {
  for (Index word = first / 64; word * 64 < end; ++word) {
    uint64_t bits = bits_between(words, word, first, end);
    for (words[word] ^= bits; bits != 0; bits &= bits - 1) body(word * 64 + std::countr_zero(bits));
  }
}

}  // namespace

Schema LocalThickness::schema() {
  return {.name = "local_thickness",
          .help =
              "Gives each non-zero element the diameter of the largest ball that covers it and fits inside its object. "
              "Zeros stay 0.",
          .result_help = "float32.",
          .pattern = SLABFLOW_EXPANDED,
          .options = {SquaredDistances::spacing_option()},
          .example = "{op: local_thickness, input: mask, spacing: 0.5}"};
}

LocalThickness::LocalThickness(const Request& request, Signature& signature) {
  const SquaredDistances squares(request, AxisFlags().set());
  const Setting spacing = Setting::list("spacing", squares.spacing());
  const int ridge = signature.step("_ridge", {squares.add_steps(signature)}, {spacing, {"mode", {constant_mode}}});
  signature.give(squares.add_root(signature, signature.step("_paint_balls", {ridge}, {spacing}), 2));
}

Balls::Balls(const Request& request) : ndim_(request.input().ndim), shape_(point_of(request.input().shape, ndim_)) {
  std::ranges::copy(request.numbers("spacing"), spacing_.begin());
}

double Balls::square_of(const Point& offset) const {
  double square = 0;
  for (int axis = ndim_ - 1; axis >= 0; --axis) {
    const double distance = static_cast<double>(offset[axis]) * spacing_[axis];
    square += distance * distance;
  }
  return square;
}

Index Balls::reach(double square, Point offset, int axis) const {
  offset[axis] = 0;
  const double left = square - square_of(offset);
  if (!(left > 0)) return -1;
  offset[axis] = static_cast<Index>(std::min(std::sqrt(left) / spacing_[axis] + 0.5, shape_[axis] - 1.0));
  while (square_of(offset) >= square) --offset[axis];
  return offset[axis];
}

Schema Ridge::schema() {
  return {.name = "_ridge",
          .help = "Marks the squared distances whose balls lie in a neighbour's.",
          .pattern = SLABFLOW_WINDOW,
          .options = {SquaredDistances::spacing_option()}};
}

Ridge::Ridge(const Request& request, Signature& signature) : input_(request.input()), balls_(request) {
  for (int axis = 0; axis < request.input().ndim; ++axis) signature.reach(axis, 1, 1);
  declare_squares(request, signature);
}

Ridge::Farthest Ridge::farthest_in(double square, int ndim) const {
  if (const std::lock_guard lock(mutex_); known_.contains(square)) return known_[square];
  // By symmetry, only the ends of the rows in one corner of the ball can be the farthest.
  PointBox corner{ndim};
  for (int axis = 0; axis < ndim; ++axis) corner.end[axis] = balls_.reach(square, {}, axis) + 1;
  Farthest farthest(size_t{1} << ndim);
  corner.rows().for_each([&](Point end) {
    end[ndim - 1] = balls_.reach(square, end, ndim - 1);
    for (size_t axes = 1; end[ndim - 1] >= 0 && axes < farthest.size(); ++axes) {
      Point seen = end;
      for (int axis = 0; axis < ndim; ++axis) seen[axis] += static_cast<Index>(axes >> axis & 1);
      farthest[axes] = std::max(farthest[axes], balls_.square_of(seen));
    }
  });
  const std::lock_guard lock(mutex_);
  if (known_.size() == most_known_squares) known_.clear();
  return known_[square] = farthest;
}

void Ridge::run_cpu(const Call& call) const {
  is_real(call.input().dtype) ? mark<double>(call.input(), call.output()) : mark<int32_t>(call.input(), call.output());
}

template <class T>
void Ridge::mark(const Block& input, const Block& output) const {
  std::vector<std::pair<Index, size_t>> neighbours;  // offset, axes as bits
  for (const Point& step : Connectivity{input.ndim, AxisFlags().set(), input.ndim}.steps()) {
    AxisFlags axes;
    for (int axis = 0; axis < input.ndim; ++axis) axes[axis] = step[axis] != 0;
    neighbours.emplace_back(offset_of(step, input.strides, input.ndim), axes.to_ulong());
  }
  std::unordered_map<T, Farthest> seen;
  PointBox::within(output).rows().for_each([&](const Point& at) {
    const T* from = element_at<const T>(input, at);
    T* to = element_at<T>(output, at);
    for (Index i = 0; i < output.shape[output.ndim - 1]; ++i) {
      const T square = to[i] = from[i];
      if (square == 0 || square == unreachable<T>()) continue;
      Farthest& farthest = seen[square];
      if (farthest.empty()) farthest = farthest_in(square, input.ndim);
      const auto holds_it = [&](const auto& neighbour) {
        return from[i + neighbour.first] > std::max<double>(farthest[neighbour.second], square);
      };
      if (std::ranges::any_of(neighbours, holds_it)) to[i] = -1;
    }
  });
}

Schema PaintBalls::schema() {
  return {.name = "_paint_balls",
          .help = "Gives each element the greatest square among the balls of a ridge that hold it.",
          .pattern = SLABFLOW_KEYED,
          .options = {SquaredDistances::spacing_option()}};
}

PaintBalls::PaintBalls(const Request& request, Signature& signature)
    : balls_(request),
      tiling_(request.input(), AxisFlags().set()),
      most_elements_(element_count(request.input().bound, request.input().ndim)) {
  declare_keyed(signature);
  tiling_.declare(signature);
  unstable(signature).roles[0] = SLABFLOW_DENSE;
  declare_squares(request, signature);
}

void PaintBalls::run_cpu(const Call& call) const {
  const bool is_whole = !is_real(call.input().dtype);
  tiling_.tiles_of(call.input()).for_each([&](const Point& tile) {
    const Block ridge = tiling_.part_of(call.input(), tile);
    if (RowEmitter* emitter = emitter_of(call))
      return is_whole ? send<int32_t>(ridge, *emitter) : send<double>(ridge, *emitter);
    // A tile that no ball touches is all zeros, or has no zero in reach.
    const Block output = tiling_.part_of(call.output(), tile);
    call.copy(ridge, output);
    reader_of(call)->for_each({tiling_.number_of(tile), tiling_.number_of(tile) + 1}, [&](const KeyGroup& group) {
      is_whole ? paint<int32_t>(ridge, output, group) : paint<double>(ridge, output, group);
    });
  });
}

PointBox PaintBalls::box_of(const Point& centre, double square) const {
  PointBox box{tiling_.ndim()};
  for (int axis = 0; axis < box.ndim; ++axis) {
    const Index reach = balls_.reach(square, {}, axis);
    box.first[axis] = std::max<Index>(centre[axis] - reach, 0);
    box.end[axis] = std::min(centre[axis] + reach + 1, tiling_.shape()[axis]);
  }
  return box;
}

// A row has two words for each ball: the bits of its square as a double, which sort as squares do, and its centre.
template <class T>
void PaintBalls::send(const Block& ridge, RowEmitter& emitter) const {
  std::map<Index, std::vector<Index>> rows;
  PointBox::within(ridge).for_each([&](Point centre) {
    const T square = *element_at<const T>(ridge, centre);
    if (square <= 0 || square == unreachable<T>()) return;
    for (int axis = 0; axis < ridge.ndim; ++axis) centre[axis] += ridge.origin[axis];
    tiling_.tiles_of(box_of(centre, square)).for_each([&](const Point& tile) {
      std::vector<Index>& row = rows[tiling_.number_of(tile)];
      row.push_back(bits_as<Index>(static_cast<double>(square)));
      row.push_back(flat_index(centre, tiling_.shape().data(), ridge.ndim));
    });
  });
  for (const auto& [tile, row] : rows) emitter.emit(0, tile, row);
}

template <class T>
void PaintBalls::paint(const Block& ridge, const Block& output, const KeyGroup& group) const {
  const int last = output.ndim - 1;
  const Index words_in_row = ceil_div(output.shape[last], 64);
  std::vector<uint64_t> unpainted(element_count(output.shape, last) * words_in_row);
  const auto unpainted_in = [&](const Point& row) {
    return &unpainted[flat_index(row, output.shape, last) * words_in_row];
  };
  Index left = 0;
  PointBox::within(ridge).rows().for_each([&](const Point& row) {
    const T* squares = element_at<const T>(ridge, row);
    uint64_t* bits = unpainted_in(row);
    for (Index i = 0; i < output.shape[last]; ++i) bits[i / 64] |= uint64_t{squares[i] != 0} << i % 64;
    for (Index word = 0; word < words_in_row; ++word) left += std::popcount(bits[word]);
  });
  std::vector<std::array<Index, 2>> sorted;
  for (const RowWords row : group.rows) {
    for (size_t i = 0; i < row.size(); i += 2) sorted.push_back({row[i], row[i + 1]});
  }
  std::ranges::sort(sorted, std::greater());
  for (auto ball = sorted.begin(); ball != sorted.end() && left > 0; ++ball) {
    const auto square = bits_as<double>((*ball)[0]);
    Point centre = point_at((*ball)[1], tiling_.shape().data(), output.ndim);
    PointBox box = box_of(centre, square);
    for (int axis = 0; axis <= last; ++axis) {
      centre[axis] -= output.origin[axis];
      box.first[axis] = std::max<Index>(box.first[axis] - output.origin[axis], 0);
      box.end[axis] = std::min(box.end[axis] - output.origin[axis], output.shape[axis]);
    }
    box.rows().for_each([&](Point row) {
      // Greater balls have painted most of a row, and one test of the nearest element that is left rules out the rest.
      const std::optional<Index> nearest =
          distance_to_bit(unpainted_in(row), box.first[last], centre[last], box.end[last]);
      if (!nearest) return;
      Point offset{};
      for (int axis = 0; axis < last; ++axis) offset[axis] = row[axis] - centre[axis];
      offset[last] = *nearest;
      if (balls_.square_of(offset) >= square) return;
      const Index reach = balls_.reach(square, offset, last);
      row[last] = 0;
      T* squares = element_at<T>(output, row);
      take_bits(unpainted_in(row), std::max<Index>(centre[last] - reach, 0),
                std::min(centre[last] + reach + 1, output.shape[last]), [&](Index i) {
                  squares[i] = static_cast<T>(square);
                  --left;
                });
    });
  }
}

}  // namespace slabflow
