#include "core/base/encoding.hpp"

#include <iconv.h>

#include "core/base/error.hpp"

namespace slabflow {

const char* wide_encoding_of(std::string_view text) {
  using namespace std::string_view_literals;
  if (text.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (text.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (text.starts_with("\xff\xfe")) return "UTF-16LE";
  if (text.starts_with("\xfe\xff")) return "UTF-16BE";
  // With no mark, YAML goes by the zeros in the first characters.
  if (text.size() < 4 || (text[0] == 0) == (text[1] == 0) || (text[0] == 0) != (text[2] == 0) ||
      (text[1] == 0) != (text[3] == 0))
    return nullptr;
  return text[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

std::string take_as_utf8(std::string_view& bytes, const char* encoding) {
  std::string converted(2 * bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = converted.data();
  size_t left = bytes.size();
  size_t room = converted.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
  }
  bytes.remove_prefix(bytes.size() - left);
  return converted.erase(converted.size() - room);
}

void refuse_encoding(const char* encoding, size_t byte) {
  refuse({}, "it begins as {}, but is not that at byte {}", encoding, byte);
}

std::string as_utf8(std::string text) {
  if (const char* encoding = wide_encoding_of(text)) {
    std::string_view rest = text;
    std::string converted = take_as_utf8(rest, encoding);
    if (!rest.empty()) refuse_encoding(encoding, text.size() - rest.size());
    text = std::move(converted);
  }
  return text.erase(0, text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

}  // namespace slabflow
