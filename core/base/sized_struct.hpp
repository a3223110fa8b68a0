// Reads structs of the C interfaces, which begin with their size, and may come from code built for another release.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "slabflow/plugin.h"

namespace slabflow {

/// The bytes that each struct must have. Its later members, and all that a release adds, have defaults.
template <class Struct>
inline constexpr size_t required_bytes = 0;
template <>
inline constexpr size_t required_bytes<slabflow_plugin> = offsetof(slabflow_plugin, operations) + sizeof(void*);
template <>
inline constexpr size_t required_bytes<slabflow_operation> = offsetof(slabflow_operation, run_cuda);
template <>
inline constexpr size_t required_bytes<slabflow_option> = offsetof(slabflow_option, default_text);
template <>
inline constexpr size_t required_bytes<slabflow_array> = offsetof(slabflow_array, bound) +
                                                         sizeof(slabflow_array::bound);
template <>
inline constexpr size_t required_bytes<slabflow_block> = offsetof(slabflow_block, global_shape) +
                                                         sizeof(slabflow_block::global_shape);
template <>
inline constexpr size_t required_bytes<slabflow_launch> = offsetof(slabflow_launch, arguments) + sizeof(void*);
template <>
inline constexpr size_t required_bytes<slabflow_access> = offsetof(slabflow_access, end) + sizeof(slabflow_access::end);
template <>
inline constexpr size_t required_bytes<slabflow_setting> = offsetof(slabflow_setting, text) + sizeof(void*);
template <>
inline constexpr size_t required_bytes<slabflow_step> = offsetof(slabflow_step, settings) + sizeof(void*);

template <class Struct>
bool has_required_members(const Struct* given) {
  return given != nullptr && given->size >= required_bytes<Struct>;
}

/// The struct as this release has it, with `defaults` in the members that `given` lacks. One that understates its size
/// is taken to have `assumed_bytes`, since release 0.1.0 did not look at every size.
template <class Struct>
Struct widened(const Struct* given, Struct defaults = {}, size_t assumed_bytes = required_bytes<Struct>) {
  std::memcpy(&defaults, given,
              has_required_members(given) ? std::min<size_t>(given->size, sizeof(Struct)) : assumed_bytes);
  defaults.size = sizeof(Struct);
  return defaults;
}

}  // namespace slabflow
