#include "io/text/text_in_file.hpp"

#include "core/base/encoding.hpp"
#include "core/base/error.hpp"

namespace slabflow::text_file {

Text::Text(File file) : file_(std::move(file)), encoding_(wide_encoding_of(file_.head(4))) {
  if (encoding_ == nullptr) size_ = file_bytes_;
  for (Index in_file = 0; encoding_ != nullptr && in_file < file_bytes_;) {
    pieces_[size_] = in_file;
    size_ += std::ssize(take_piece(in_file));
  }
  std::string head;
  read(0, std::ssize(byte_order_mark), head);
  if (head == byte_order_mark) start_ = std::ssize(byte_order_mark);
}

std::string Text::take_piece(Index& in_file) const {
  constexpr Index piece_bytes = 32 << 10;
  std::string bytes(std::min(piece_bytes, file_bytes_ - in_file), '\0');
  file_.read(reinterpret_cast<std::byte*>(bytes.data()), std::ssize(bytes), in_file);
  std::string_view rest = bytes;
  std::string converted = take_as_utf8(rest, encoding_);
  if (converted.empty()) at_location({name()}, [&] { refuse_encoding(encoding_, in_file); });
  in_file += std::ssize(bytes) - std::ssize(rest);
  return converted;
}

void Text::read(Index offset, Index count, std::string& to) const {
  offset += start_;
  count = std::clamp<Index>(size_ - offset, 0, count);
  to.resize(count);
  if (encoding_ == nullptr || count == 0) return file_.read(reinterpret_cast<std::byte*>(to.data()), count, offset);
  auto [first, in_file] = *std::prev(pieces_.upper_bound(offset));
  to.clear();
  while (first + std::ssize(to) < offset + count) to += take_piece(in_file);
  to.erase(0, offset - first).resize(count);
}

}  // namespace slabflow::text_file
