// Text files as editors save them.
#pragma once

#include <string>
#include <string_view>

namespace slabflow {

inline constexpr std::string_view byte_order_mark = "\ufeff";
/// iconv's name for the UTF-16 or UTF-32 that a text begins in; null for any other.
const char* wide_encoding_of(std::string_view text);
/// Without a byte order mark. Throws UserError.
std::string as_utf8(std::string text);

}  // namespace slabflow
