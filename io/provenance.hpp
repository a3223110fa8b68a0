#pragma once

#include <nlohmann/json.hpp>

#include "core/comm/sink.hpp"

namespace slabflow {

/// What an output holds under /slabflow. Its leaves are texts, numbers and lists of lengths.
nlohmann::json record_of(const Provenance& provenance);

/// The version of what outputs hold.
inline constexpr int32_t format_version = 1;

}  // namespace slabflow
