#pragma once

#include "core/comm/sink.hpp"

namespace slabflow {

/// What an output notes of the files of an input.
struct InputFiles {
  explicit InputFiles(const Provenance::Input& input);

  std::string first;
  Index bytes = 0;
  std::string modified;  ///< the latest time, in ISO 8601
};

/// The version of what outputs hold.
inline constexpr int32_t format_version = 1;

}  // namespace slabflow
