// Which axes a reduction removes, and the slices that this cuts a block into: one for each element of the result.
#pragma once

#include "slabflow/private/rows.hpp"

namespace slabflow {

struct SlicedBlock {
  /// A walk over the slices. Operand 0 is the input, and operand 1 the slice's place: in the output, or among all
  /// slices.
  RowWalk across;
  /// A walk over one slice, with an operand for each input.
  RowWalk within;
  Index first_place = 0;

  Index slice_count() const { return across.row_count() * across.row_length(); }

  /// Calls body(offset of the slice in the input, its place).
  template <class Body>
  void for_each_slice(Body&& body) const {
    across.for_each_row([&](const Index* offsets) {
      for (Index i = 0; i < across.row_length(); ++i) {
        body(offsets[0] + i * across.step(0), first_place + offsets[1] + i * across.step(1));
      }
    });
  }

  /// Calls body(first element, step, count) for each row of the slice of input 0 at this offset.
  template <class T, class Body>
  void for_each_row(Index offset, Body&& body) const {
    const T* slice = reinterpret_cast<const T*>(within.operands()[0].data) + offset;
    within.for_each_row([&](const Index* offsets) { body(slice + offsets[0], within.step(0), within.row_length()); });
  }
};

/// Slices are reduced in one of two ways. Where they are few and long, all ranks add to a state for each. Where they
/// are many, a block holds whole slices and folds each in index order. Shapes alone decide, so the bits never change.
class ReducedAxes {
 public:
  static constexpr Index always_folds = highest<Index>;

  /// `axes`, `keepdims` and `skip_nan`.
  static std::vector<Option> options();
  static Option axes_option(const char* help);
  static Option keepdims_option();
  static Option skip_nan_option();

  /// Removes every axis.
  explicit ReducedAxes(const Array& input);
  /// It uses states if the length of a slice is at least `terms_per_slice` times the number of slices, and otherwise
  /// folds.
  ReducedAxes(const Request& request, Index terms_per_slice)
      : ReducedAxes(request.input(), request.numbers("axes"), request.flag("keepdims"), terms_per_slice) {}

  ReducedAxes(const Array& input, std::span<const double> axes, bool keepdims, Index terms_per_slice);
  /// Removes this one axis.
  ReducedAxes(const Array& input, int axis, Index terms_per_slice)
      : ReducedAxes(input, std::array{static_cast<double>(axis)}, false, terms_per_slice) {}

  /// If the slices cross a long first axis, the frames that a PartialReduction should take together. Otherwise 0.
  Index frames_in_group() const;
  /// A formula for the number of elements in a slice of the array `a`.
  std::string terms_formula() const;
  bool folds() const { return folds_; }
  bool leaves_axes() const { return result_.ndim > 0; }
  /// Whether the elements of a slice are neighbours in memory.
  bool removes_last_axis() const;
  Index slices() const { return slices_; }
  Index terms() const { return terms_; }

  /// The type of a result that need not be a whole number.
  DType real_dtype() const { return leaves_axes() ? input_.real_dtype : SLABFLOW_FLOAT64; }
  /// Declares the pattern and the result.
  void declare(Signature& signature, DType dtype, const char* name = nullptr) const;
  SlicedBlock slice(const Call& call) const;

 private:
  Array input_;
  Array result_ = array_of(SLABFLOW_BOOL);
  std::array<int, max_axes> result_axis_{-1, -1, -1, -1, -1, -1};
  Index slices_ = 1;
  Index terms_ = 1;
  bool folds_ = false;
};

/// Sets one element of a result.
template <class T>
void put(void* result, DType dtype, Index position, T value) {
  with_type(dtype, [&](auto zero) { static_cast<decltype(zero)*>(result)[position] = convert<decltype(zero)>(value); });
}

}  // namespace slabflow
