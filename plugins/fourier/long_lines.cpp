// A long line is transformed as a matrix, by its columns and then its rows. So it need not fit in memory, and all ranks
// share its work.
#include <numeric>

#include "plugins/fourier/fft.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

class LongLines {
 public:
  LongLines(Signature& signature, std::vector<Index> shape, DType real, int axis)
      : signature_(signature), shape_(std::move(shape)), type_(complex_type_of(real)), axis_(axis) {}

  /// `array` has this length along the axis.
  int transformed(int array, Index length, Direction direction) {
    auto rows = static_cast<Index>(std::sqrt(length));
    while (length % rows != 0) --rows;
    return rows > 1 ? as_matrix(array, rows, length / rows, direction) : by_chirp(array, length, direction);
  }

  /// The whole spectrum of a real line of this length, from as much of its first half as `array` has.
  int mirrored(int array, Index length) {
    const int half =
        add_selection(signature_, padded(array, length / 2 + 1 - shape_[axis_]), axis_, joined(":", length / 2 + 1));
    const int rest = add_selection(signature_, half, axis_, joined((length - 1) / 2, ":0:-1"));
    return signature_.step("concatenate", {half, signature_.formula("conj(a)", {rest})}, {{"axis", {1.0 * axis_}}});
  }

 private:
  static std::string angle_of(Direction direction, const std::string& turns) {
    return joined(direction == Direction::forward ? "-2" : "2", " * pi * ", turns);
  }

  int along(Direction direction, int array, int axis) {
    return signature_.step(transform_names.at(static_cast<size_t>(direction)), {array},
                           {Setting::list("axes", {1.0 * axis})});
  }

  int reshaped(int array, std::initializer_list<Index> lengths) {
    std::vector<double> shape(shape_.begin(), shape_.end());
    shape.insert(shape.erase(shape.begin() + axis_), lengths.begin(), lengths.end());
    return signature_.step("reshape", {array}, {Setting::list("shape", shape)});
  }

  int padded(int array, Index zeros) {
    if (zeros <= 0) return array;
    std::vector<double> widths(2 * shape_.size());
    widths[shape_.size() + axis_] = static_cast<double>(zeros);
    return signature_.step("pad", {array}, {Setting::list("width", widths)});
  }

  int as_matrix(int array, Index rows, Index columns, Direction direction) {
    const int by_columns = along(direction, reshaped(array, {rows, columns}), axis_);
    std::vector<Index> matrix(shape_.size() + 1, 1);
    matrix[axis_] = rows;
    matrix[axis_ + 1] = columns;
    const std::string turns = joined("fftfreq(index(", axis_, ") * index(", axis_ + 1, "), ", rows * columns, ")");
    const int angles = signature_.formula(angle_of(direction, turns), {}, part_type_of(type_), matrix);
    const int turned = signature_.formula("a * complex(cos(b), sin(b))", {by_columns, angles});
    const int by_rows = along(direction, turned, axis_ + 1);
    std::vector<double> order(shape_.size() + 1);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis_], order[axis_ + 1]);
    return reshaped(signature_.step("transpose", {by_rows}, {Setting::list("axes", order)}), {rows * columns});
  }

  /// Bluestein's algorithm, for a prime length.
  int by_chirp(int array, Index length, Direction direction) {
    const Index whole = fast_length(2 * length - 1);
    const auto chirp_at = [&](const std::string& index) {
      const std::string angle =
          angle_of(direction, joined("fftfreq(", index, " ** 2 % ", 2 * length, ", ", 2 * length, ")"));
      return joined("complex(cos(", angle, "), sin(", angle, "))");
    };
    const std::string chirp = chirp_at(joined("index(", axis_, ")"));
    const std::string distance = joined("minimum(index(", axis_, "), ", whole, " - index(", axis_, "))");
    std::vector<Index> line(shape_.size(), 1);
    line[axis_] = whole;
    const int both_ways = signature_.formula(
        joined("where(", distance, " < ", length, ", conj(", chirp_at(distance), "), 0)"), {}, type_, line);
    const int spread = padded(signature_.formula("a * " + chirp, {array}), whole - length);
    const int product = signature_.formula(
        "a * b", {along(Direction::forward, spread, axis_), along(Direction::forward, both_ways, axis_)});
    const int convolved =
        add_selection(signature_, along(Direction::inverse, product, axis_), axis_, joined(":", length));
    return signature_.formula(joined("a * ", chirp, " / ", direction == Direction::forward ? 1 : length), {convolved});
  }

  Signature& signature_;
  std::vector<Index> shape_;
  DType type_;
  int axis_;
};

}  // namespace

int add_selection(Signature& signature, int array, int axis, const std::string& selection) {
  std::string text;
  for (int before = 0; before < axis; ++before) text += ":,";
  return signature.step("select", {array}, {Setting::words("select", text + selection)});
}

int add_long_transform(Signature& signature, const ShapedArray& input, DType real, int axis, Direction direction,
                       Index length) {
  LongLines lines(signature, input.shape, real, axis);
  if (direction == Direction::real_inverse)
    return signature.formula("real(a)",
                             {lines.transformed(lines.mirrored(input.array, length), length, Direction::inverse)});
  if (direction != Direction::real_forward) return lines.transformed(input.array, length, direction);
  return add_selection(signature, lines.transformed(input.array, length, Direction::forward), axis,
                       joined(":", length / 2 + 1));
}

}  // namespace slabflow
