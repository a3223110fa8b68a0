#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace slabflow {

/// A place in a job file, counted from 1. Line 0 means the file as a whole.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;

  /// `file:line:column: `, or as much of it as is known.
  std::string prefix() const {
    if (file.empty()) return {};
    return text() + ": ";
  }
  std::string text() const { return line == 0 ? file : fmt::format("{}:{}:{}", file, line, column); }
};

/// The kind decides the exit status, and travels with an error from the rank that met it to all others.
enum class ErrorKind : char { failure, mistake, damaged_checkpoint };

/// The command, the job or an input is wrong. Any other exception means that a run failed.
class UserError : public std::runtime_error {
 public:
  explicit UserError(const std::string& message) : std::runtime_error(message) {}
  UserError(const Location& where, const std::string& message)
      : std::runtime_error(where.prefix() + message), file_(where.file) {}
  bool located() const { return !file_.empty(); }
  /// The file that the error's place names.
  const std::string& file() const { return file_; }
  virtual ErrorKind kind() const { return ErrorKind::mistake; }

 private:
  std::string file_;
};

template <class... Arguments>
[[noreturn]] void refuse(const Location& where, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw UserError(where, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// For a handler that has caught anything at all.
inline std::string describe_thrown() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

/// Runs `body`, and gives this place to a UserError that has none.
template <class Body>
decltype(auto) at_location(const Location& where, Body&& body) {
  try {
    return body();
  } catch (const UserError& error) {
    if (error.located()) throw;
    throw UserError(where, error.what());
  }
}

}  // namespace slabflow
