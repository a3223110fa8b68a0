#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "core/base/view.hpp"

namespace slabflow {

/// A scalar, or an array small enough for every rank to hold whole.
class HostArray {
 public:
  HostArray() = default;
  HostArray(DType dtype, const Coords& shape)
      : dtype_(dtype), shape_(shape), words_(ceil_div(shape.product() * bytes_of(dtype), sizeof(Index))) {}

  template <class T>
  static HostArray scalar(T value) {
    HostArray array(dtype_of<T>, {});
    std::memcpy(array.data(), &value, sizeof(T));
    return array;
  }

  /// Makes an array of float64, or of int64 if `prefers_whole` and all the numbers are whole.
  static HostArray of(std::span<const double> numbers, const Coords& shape, bool prefers_whole = false);

  DType dtype() const { return dtype_; }
  const Coords& shape() const { return shape_; }
  std::byte* data() { return reinterpret_cast<std::byte*>(words_.data()); }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(words_.data()); }
  /// The storage, padded with zeros to whole words.
  std::vector<Index>& words() { return words_; }
  const std::vector<Index>& words() const { return words_; }
  View view() const { return View::dense(const_cast<std::byte*>(data()), dtype_, Box::whole(shape_)); }

  /// One element, converted as a job's `dtype` converts. Throws UserError for a complex one.
  template <class T>
  T get(Index position = 0) const {
    require_real();
    return with_type(dtype_, [&](auto element) {
      std::memcpy(&element, data() + position * sizeof(element), sizeof(element));
      return convert<T>(element);
    });
  }

  /// A scalar in another type.
  HostArray converted(DType dtype) const;
  /// The real (0) or imaginary (1) part of an element. That of a real one is itself, or zero.
  HostArray part(int which, Index position = 0) const;

  /// Whether a scalar has the same value in that type.
  bool fits(DType dtype) const { return converted(dtype).exact() == exact(); }

  /// An element's value in a type that holds every element type's.
  long double exact(Index position = 0) const {
    require_real();
    return with_type(dtype_, [&](auto zero) { return static_cast<long double>(get<decltype(zero)>(position)); });
  }

  /// One element, with digits that round-trip through float64.
  std::string text(Index position = 0) const;

  bool operator==(const HostArray&) const = default;

 private:
  void require_real() const;

  DType dtype_ = SLABFLOW_BOOL;
  Coords shape_;
  std::vector<Index> words_;
};

}  // namespace slabflow
