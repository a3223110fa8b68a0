#include "core/base/source.hpp"

#include <algorithm>

namespace slabflow {

DType Packing::type_read(DType stored) const {
  constexpr int distance = SLABFLOW_UINT8 - SLABFLOW_INT8;
  if (!is_unsigned || stored == SLABFLOW_BOOL || is_real(stored) || *is_unsigned == (stored >= SLABFLOW_UINT8))
    return stored;
  return static_cast<DType>(*is_unsigned ? stored + distance : stored - distance);
}

HostArray Packing::as_read(const HostArray& number, DType stored) const {
  if (!is_real(stored) && !number.fits(stored)) return number;
  HostArray element(type_read(stored), {});
  element.words() = number.converted(stored).words();
  return element;
}

void SourceInfo::remark(Remark::Kind kind, std::string place, std::string text) {
  constexpr size_t most_remarks = 12;
  if (remarks.size() < most_remarks && std::ranges::count(remarks, text, &Remark::text) == 0)
    remarks.push_back({kind, std::move(place), std::move(text)});
}

void SourceInfo::include(const SourceInfo& part) {
  files.insert(files.end(), part.files.begin(), part.files.end());
  for (const Remark& one : part.remarks) remark(one.kind, one.place, one.text);
  decoder_bytes = std::max(decoder_bytes, part.decoder_bytes);
  may_grow = may_grow || part.may_grow;
  differs_from_0_1_0 = differs_from_0_1_0 || part.differs_from_0_1_0;
}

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
