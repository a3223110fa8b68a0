#pragma once

#include "core/base/source.hpp"

namespace slabflow {

/// The type that a file's numbers have when they are decoded.
DType decoded_type(const SourceInfo& info, const std::optional<HostArray>& missing);

/// The physical values of a source, in a type that holds them. The graph decodes most inputs, but cannot tell the
/// files of a series apart.
std::shared_ptr<Source> decoded(std::shared_ptr<Source> stored, const std::optional<HostArray>& missing, DType dtype);

}  // namespace slabflow
