#pragma once

#include <optional>
#include <string_view>

#include "core/base/file.hpp"

namespace slabflow::text_file {

/// The characters of a file, without a byte order mark. Any number of threads may read them.
class Text {
 public:
  explicit Text(File file);
  explicit Text(std::string characters) : held_(std::move(characters)), size_(std::ssize(held_)) {}

  /// Adds up to `count` of them to `to`, and gives how many.
  Index append(Index offset, Index count, std::string& to) const;

 private:
  std::optional<File> file_;
  std::string held_;  ///< if they had to be converted
  Index start_ = 0;
  Index size_ = 0;
};

/// Where a line begins.
struct LinePlace {
  Index offset = 0;
  Index number = 1;
};

/// Takes a text line by line, whether those end in LF, CR LF or CR.
class Lines {
 public:
  explicit Lines(const Text& text, LinePlace from = {}) : text_(text), next_(from) {}

  /// The view lasts until the next call.
  std::optional<std::string_view> next();
  /// Of the line that was last given.
  const LinePlace& place() const { return place_; }

 private:
  const Text& text_;
  LinePlace next_;
  LinePlace place_;
  std::string buffer_;
  size_t at_ = 0;
};

}  // namespace slabflow::text_file
