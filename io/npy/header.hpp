#pragma once

#include <string_view>

#include "core/base/box.hpp"
#include "io/read/stored_type.hpp"

namespace slabflow::npy {

inline constexpr std::string_view magic = "\x93NUMPY";
/// No header of a plain array comes near it.
inline constexpr Index longest_header = 1 << 17;

struct Header {
  StoredType type;
  Coords shape;
  bool fortran_order = false;
  Index bytes = 0;  ///< where the elements begin
};

/// Parses a type as NumPy spells it, such as `>u2`. Throws UserError, without a place.
StoredType type_of(std::string_view descriptor);

/// Takes the start of a file, in any version of the format. Throws UserError, without a place.
Header parse_header(std::string_view start);
std::string header_for(DType dtype, const Coords& shape);

}  // namespace slabflow::npy
