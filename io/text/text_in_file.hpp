#pragma once

#include <map>

#include "core/base/file.hpp"

namespace slabflow::text_file {

/// The characters of a file as UTF-8, without a byte order mark. Any number of threads may read them.
class Text {
 public:
  /// A file in UTF-16 or UTF-32 is read once in full, and later converted piece by piece. Throws UserError.
  explicit Text(File file);

  const std::string& name() const { return file_.label(); }
  Index size() const { return size_ - start_; }
  /// Replaces `to` with up to `count` bytes of it.
  void read(Index offset, Index count, std::string& to) const;

 private:
  /// Converts the next piece, and moves `in_file` beyond it.
  std::string take_piece(Index& in_file) const;

  File file_;
  Index file_bytes_ = file_.size();
  const char* encoding_ = nullptr;  ///< null for UTF-8
  /// Where each piece begins in the file, by where it begins once it is converted.
  std::map<Index, Index> pieces_;
  Index start_ = 0;
  Index size_ = 0;
};

}  // namespace slabflow::text_file
