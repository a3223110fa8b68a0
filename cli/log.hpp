#pragma once

#include <fmt/format.h>

#include <cstdio>

namespace slabflow::cli {

/// Prints to standard error. A log that cannot be written is no reason to lose a run, so this ignores that.
template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  std::fputs(fmt::format(format, std::forward<Arguments>(arguments)...).c_str(), stderr);
}

}  // namespace slabflow::cli
