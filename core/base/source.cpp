#include "core/base/source.hpp"

namespace slabflow {

InputAddress split_address(const std::string& text) {
  std::error_code unreadable;
  if (std::filesystem::exists(text, unreadable)) return {text, ""};
  size_t colon = text.rfind(':');
  while (colon != std::string::npos && colon > 0 && !std::filesystem::exists(text.substr(0, colon), unreadable)) {
    colon = text.rfind(':', colon - 1);
  }
  if (colon == std::string::npos || colon == 0) colon = text.find(":/");
  if (colon == std::string::npos) return {text, ""};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

}  // namespace slabflow
