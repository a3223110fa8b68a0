#include "io/text/lines.hpp"

#include "core/base/encoding.hpp"
#include "core/base/error.hpp"

namespace slabflow::text_file {

Text::Text(File file) : file_(std::move(file)), size_(file_->size()) {
  std::string head;
  append(0, 4, head);
  if (head.starts_with(byte_order_mark)) size_ -= start_ = std::ssize(byte_order_mark);
  if (wide_encoding_of(head) == nullptr) return;
  append(0, size_, held_);
  held_ = at_location({file_->label()}, [&] { return as_utf8(std::move(held_)); });
  size_ = std::ssize(held_);
  file_.reset();
}

Index Text::append(Index offset, Index count, std::string& to) const {
  count = std::clamp<Index>(size_ - offset, 0, count);
  to.resize(to.size() + count);
  char* added = to.data() + to.size() - count;
  if (file_) file_->read(reinterpret_cast<std::byte*>(added), count, start_ + offset);
  if (!file_ && count > 0) held_.copy(added, count, offset);
  return count;
}

std::optional<std::string_view> Lines::next() {
  constexpr Index least_read = 64 << 10;
  size_t end = at_;
  while (true) {
    while (end < buffer_.size() && buffer_[end] != '\n' && buffer_[end] != '\r') ++end;
    // The character after a CR decides what it is.
    if (end + 1 < buffer_.size()) break;
    buffer_.erase(0, at_);
    end -= std::exchange(at_, 0);
    if (text_.append(next_.offset + std::ssize(buffer_), std::max(least_read, std::ssize(buffer_)), buffer_) == 0)
      break;
  }
  if (at_ == buffer_.size()) return std::nullopt;
  const std::string_view line = std::string_view(buffer_).substr(at_, end - at_);
  end = std::min(end + (buffer_.compare(end, 2, "\r\n") == 0 ? 2 : 1), buffer_.size());
  place_ = next_;
  next_ = {next_.offset + static_cast<Index>(end - std::exchange(at_, end)), next_.number + 1};
  return line;
}

}  // namespace slabflow::text_file
