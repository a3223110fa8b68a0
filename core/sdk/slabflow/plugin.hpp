// The header that a plugin in C++ includes. An operation is a class:
//
//   static Schema schema();
//   Operation(const Request&, Signature&);          throws OptionError or any std::exception to refuse
//   void run_cpu(const Call&) const;                unless it always expands into steps
//   void run_cuda(const Call&) const;               optional, as are the rest
//   Index workspace_bytes(const Index* shape, bool on_gpu) const;
//   void merge(int round, int64_t* into, const int64_t* from) const;
//   void finish(const Outcome&) const;
//
// and the plugin's entry returns slabflow::make_plugin<Operations...>("name").
// operation.hpp declares Schema, Request and the other classes named above.
#pragma once

#include <array>

#include "slabflow/binding.hpp"
#include "slabflow/operation.hpp"
#include "slabflow/plugin.h"

namespace slabflow {

/// `title` is the heading above these operations in the reference. Without one, the name serves.
template <class... Operations>
const slabflow_plugin* make_plugin(const char* name, const char* title = nullptr) {
  static const std::array operations{detail::Binding<Operations>::table()...};
  static const slabflow_plugin plugin{sizeof(plugin),        SLABFLOW_ABI_VERSION, name,
                                      sizeof...(Operations), operations.data(),    title};
  return &plugin;
}

}  // namespace slabflow
