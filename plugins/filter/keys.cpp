#include "plugins/filter/keys.hpp"

#include "plugins/filter/buffers.hpp"

namespace slabflow {
namespace {

template <class T>
using KeyOf = Either<sizeof(T) <= 2, int16_t, Either<sizeof(T) == 4, int32_t, int64_t>>;

/// Turns the bits of an element into its key, and back.
template <class T>
KeyOf<T> flipped(KeyOf<T> bits) {
  using Key = KeyOf<T>;
  if constexpr (is_float<T>) return bits ^ ((bits >> digits<Key>)&highest<Key>);
  return is_signed<T> || sizeof(T) == 1 ? bits : static_cast<Key>(bits ^ lowest<Key>);
}

}  // namespace

DType key_type_of(DType dtype) {
  return with_type(dtype, [](auto zero) { return dtype_of<KeyOf<decltype(zero)>>; });
}

bool to_keys(const Block& to, const Block& from, bool nan_is_greatest) {
  bool any_nan = false;
  with_type(from.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    using Key = KeyOf<T>;
    const Key of_nan = nan_is_greatest ? highest<Key> : lowest<Key>;
    for_each_row<Key, T>(to, from, [=, &any_nan](Key* keys, const T* elements, Index length) {
      Key found = 0;
      for (Index i = 0; i < length; ++i) {
        if constexpr (is_float<T>) {
          const Key nan = is_nan(elements[i]) ? -1 : 0;
          keys[i] = (flipped<T>(bits_as<Key>(elements[i])) & ~nan) | (of_nan & nan);
          found |= nan;
        } else {
          keys[i] = flipped<T>(static_cast<Key>(elements[i]));  // NOLINT(bugprone-signed-char-misuse)
        }
      }
      any_nan = any_nan || found != 0;
    });
  });
  return any_nan;
}

void from_keys(const Block& to, const Block& from, bool keeps_nan) {
  with_type(to.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    using Key = KeyOf<T>;
    for_each_row<T, Key>(to, from, [keeps_nan](T* elements, const Key* keys, Index length) {
      const auto element = [=](Index i) {
        if constexpr (is_float<T>) {
          return bits_as<T>(flipped<T>(keys[i]));
        } else {
          return static_cast<T>(flipped<T>(keys[i]));
        }
      };
      if (is_float<T> && keeps_nan) {
        for (Index i = 0; i < length; ++i) elements[i] = is_nan(elements[i]) ? elements[i] : element(i);
      } else {
        for (Index i = 0; i < length; ++i) elements[i] = element(i);
      }
    });
  });
}

}  // namespace slabflow
