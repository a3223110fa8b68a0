#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <vector>

#include "core/base/remark.hpp"

namespace slabflow::cli {

/// Prints to standard error. A log that cannot be written is no reason to lose a run, so this ignores that.
template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  std::fputs(fmt::format(format, std::forward<Arguments>(arguments)...).c_str(), stderr);
}

inline void say(const std::vector<Remark>& remarks) {
  for (const Remark& remark : remarks)
    say("{}: {}\n", remark.kind == Remark::Kind::warning ? "warning" : "slabflow", remark.message());
}

/// Prints a result to standard output. The program checks at its end that all of them could be written.
template <class... Arguments>
void show(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const std::string text = fmt::format(format, std::forward<Arguments>(arguments)...);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

}  // namespace slabflow::cli
