// Text files as editors save them.
#pragma once

#include <string>
#include <string_view>

namespace slabflow {

inline constexpr std::string_view byte_order_mark = "\ufeff";
/// iconv's name for the UTF-16 or UTF-32 that a text begins in, with its byte order; null for any other.
const char* wide_encoding_of(std::string_view text);
/// Converts as many whole and valid characters as `bytes` begins with, and removes them from it.
std::string take_as_utf8(std::string_view& bytes, const char* encoding);
/// Refuses a text whose conversion has stopped at this byte.
[[noreturn]] void refuse_encoding(const char* encoding, size_t byte);
/// Without a byte order mark. Throws UserError.
std::string as_utf8(std::string text);

}  // namespace slabflow
