// One use of a plugin's operation.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/host_array.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {

using NodeId = int;
inline constexpr NodeId no_node = -1;

/// Gives a value that every rank holds whole.
using Values = std::function<const HostArray&(NodeId)>;

struct OptionValue {
  bool given = false;
  Location where;
  Coords shape;
  std::vector<double> numbers;
  std::vector<double> residues{};  ///< empty while the numbers are exact
  /// Nodes whose elements replace the numbers from a position on, once they are known.
  std::vector<std::pair<Index, NodeId>> late;
  std::vector<OptionValue> items;  ///< of a per-axis array option

  /// Puts an element of `source` at a position, which may be one beyond the last.
  void set_number(Index position, const HostArray& source, Index element = 0);
  std::vector<NodeId> late_nodes() const;
  /// With the late numbers filled in.
  OptionValue resolved(const Values& values) const;
};

/// Refuses a number outside the option's limits.
void check_limits(const slabflow_option& option, double number, const Location& where);

/// An operation that has accepted its inputs and options.
struct Prepared {
  struct Result {
    std::string name;
    Array array;
  };
  std::shared_ptr<void> instance;
  slabflow_signature signature{};
  slabflow_unstable_signature unstable{};
  std::vector<Result> results;
  std::vector<slabflow_access> accesses;
};

struct Invocation {
  const slabflow_operation* operation = nullptr;
  std::string name;
  Location where;
  std::vector<Array> inputs;
  std::vector<const slabflow_option*> options;
  std::vector<OptionValue> values;
  /// Made while late options were pending.
  Prepared prepared;

  const OptionValue& value(std::string_view option) const;
  std::vector<NodeId> late_nodes() const;
  /// Asks the plugin. Without `known`, late options are pending. Throws UserError.
  Prepared prepare(const Values& known = {}) const;
  Index workspace_bytes(const Coords& block, bool on_gpu) const;
};

/// The context of host services: it remembers why a plugin failed.
struct PluginFailure {
  std::string option;
  std::string message = "it failed without giving a reason";

  static void record(void* context, const char* option, const char* message);
};

}  // namespace slabflow
