#include "io/read/reader.hpp"

#include "core/base/text.hpp"

namespace slabflow {

std::string only_array(const std::string& file, std::vector<std::string> paths, std::string holder) {
  constexpr size_t most_listed = 20;
  const size_t count = paths.size();
  if (count == 1 && holder.empty()) return paths[0];
  if (holder.empty()) holder = file;
  if (count == 0) refuse({}, "{} holds no numeric array", holder);
  paths.resize(std::min(count, most_listed));
  refuse({}, "{} holds {}; name one, as in {}:{}. They are {}{}", holder, counted(static_cast<Index>(count), "array"),
         file, paths[0], fmt::join(paths, ", "), count > most_listed ? ", ..." : "");
}

}  // namespace slabflow
