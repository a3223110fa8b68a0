// refine and find_peaks as the job format words them, in plain recursion and loops.
#pragma once

#include <optional>

#include "tests/support/jobs.hpp"

namespace slabflow::test {

/// Calls body(flat index, position) for each element of a box that lies in the array, in C order.
template <class Body>
void for_each_element(const Box& box, const Coords& shape, Body&& body) {
  const BoxGrid elements(intersection(box, Box::whole(shape)), Coords::filled(shape.size(), 1));
  for (Index i = 0; i < elements.size(); ++i) {
    const Coords at = elements[i].lo;
    Index flat = 0;
    for (int axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + at[axis];
    body(flat, at);
  }
}

struct ReferenceTree {
  HostArray field;
  std::optional<double> tolerance;
  Index root = 64;
  Index min_size = 1;
  Numbers tags{};

  Numbers origins{};
  Numbers sizes{};
  Numbers values{};
  Numbers image{};
  Numbers levels{};
  double error = 0;

  void grow() {
    image = levels = Numbers(field.shape().product());
    for (const Box& cell : cells(Box::whole(field.shape()), root)) visit(cell, root, 0);
  }

 private:
  static std::vector<Box> cells(const Box& box, Index edge) {
    const BoxGrid grid(box, Coords::filled(box.axes(), edge));
    std::vector<Box> all;
    for (Index i = 0; i < grid.size(); ++i) all.push_back(grid[i]);
    return all;
  }

  double sum_of(const Box& cell, Index edge) const {
    double sum = 0;
    if (edge == 1)
      for_each_element(cell, field.shape(), [&](Index flat, const Coords&) { sum = field.get<double>(flat); });
    for (const Box& child : edge == 1 ? std::vector<Box>{} : cells(cell, edge / 2)) sum += sum_of(child, edge / 2);
    return sum;
  }

  void visit(const Box& cell, Index edge, int depth) {
    Numbers present;
    bool tagged = false;
    for_each_element(cell, field.shape(), [&](Index flat, const Coords&) {
      if (!is_nan(field.get<double>(flat))) present.push_back(field.get<double>(flat));
      tagged = tagged || (!tags.empty() && tags[flat] != 0);
    });
    std::ranges::sort(present);
    const bool has_nan = std::ssize(present) < cell.volume();
    const bool varies = tolerance && !present.empty() && (has_nan || present.back() - present.front() > *tolerance);
    if (edge > min_size && (tagged || varies)) {
      for (const Box& child : cells(cell, edge / 2)) visit(child, edge / 2, depth + 1);
      return;
    }
    double value =
        has_nan ? NAN
                : std::clamp(sum_of(cell, edge) / static_cast<double>(cell.volume()), present.front(), present.back());
    if (real_type_of(field.dtype()) == SLABFLOW_FLOAT32) value = static_cast<float>(value);
    for (const double x : present) error = has_nan || x == value ? error : std::max(error, std::abs(x - value));
    origins.insert(origins.end(), cell.lo.begin(), cell.lo.end());
    sizes.push_back(static_cast<double>(edge));
    values.push_back(value);
    for_each_element(cell, field.shape(), [&](Index flat, const Coords&) {
      image[flat] = value;
      levels[flat] = depth;
    });
  }
};

struct ReferencePeaks {
  Numbers indices;
  Numbers values;
  Numbers positions;

  ReferencePeaks(const HostArray& field, double threshold, const Coords& radius) {
    const Coords& shape = field.shape();
    for_each_element(Box::whole(shape), shape, [&](Index flat, const Coords& at) {
      const auto value = field.get<double>(flat);
      if (!(value > threshold)) return;
      bool beaten = false;
      double total = 0;
      Numbers moments(shape.size());
      for_each_element(
          Box{at, at}.grown(radius, radius).grown(Coords::filled(at.size(), 0), Coords::filled(at.size(), 1)), shape,
          [&](Index other, const Coords& there) {
            const auto neighbour = field.get<double>(other);
            beaten = beaten || neighbour > value || (neighbour == value && other < flat);
            const double excess = neighbour > threshold ? neighbour - threshold : 0;
            total += excess;
            for (int axis = 0; axis < shape.size(); ++axis) moments[axis] += excess * static_cast<double>(there[axis]);
          });
      if (beaten) return;
      indices.insert(indices.end(), at.begin(), at.end());
      values.push_back(value);
      for (const double moment : moments) positions.push_back(moment / total);
    });
  }
};

}  // namespace slabflow::test
