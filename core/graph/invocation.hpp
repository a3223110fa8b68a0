// One use of a plugin's operation.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/boundary.hpp"
#include "core/base/error.hpp"
#include "core/base/host_array.hpp"
#include "core/base/remark.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {

using NodeId = int;
inline constexpr NodeId no_node = -1;

/// Gives a value that every rank holds whole.
using Values = std::function<const HostArray&(NodeId)>;

/// The value of one option of a step. A number is late if it comes from another step, and so is known only during the
/// run.
struct OptionValue {
  bool given = false;
  Location where{};
  Coords shape{};
  std::vector<double> numbers{};
  /// What each number lost when a 64-bit integer was rounded to a double. It is empty while all are exact.
  std::vector<double> residues{};
  /// Nodes whose elements replace the numbers from a position on, once they are known.
  std::vector<std::pair<Index, NodeId>> late{};
  std::vector<OptionValue> items{};  ///< of a per-axis array option, or a list of inputs
  std::string text{};
  NodeId input = no_node;  ///< of an input option

  /// Puts an element of `source` at a position, which may be one beyond the last.
  void set_number(Index position, const HostArray& source, Index element = 0);
  std::vector<NodeId> late_nodes() const;
  /// Gives the values at these positions, which stay late if they are. Throws UserError if a position is out of range.
  OptionValue picked(std::span<const double> positions) const;
  /// Gives the value at the start (0) or the end (1) of an axis, for an option that may differ between them. `axes` is
  /// the number of axes.
  double at_end(int axes, int axis, int end) const {
    return numbers.at(numbers.size() == 1 ? 0 : (std::ssize(numbers) > axes ? end * axes : 0) + axis);
  }
  /// Gives a copy in which the numbers that come from results of steps are filled in.
  OptionValue resolved(const Values& values) const;
};

/// Refuses a number outside the option's limits.
void check_limits(const slabflow_option& option, double number, const Location& where);

/// A step that an operation expands into. It numbers arrays as slabflow_step does.
struct ExpandedStep {
  std::string operation;
  std::string formula;
  std::string result;
  std::optional<DType> dtype;
  std::vector<int> inputs;
  struct Option {
    std::string name;
    std::string from;
    OptionValue value;
    bool names_array = false;
  };
  std::vector<Option> options{};
  slabflow_step_kind kind = SLABFLOW_STEP_COMPUTE;
  Coords shape{};
  Index times = 0;
};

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
  std::vector<ExpandedStep> steps;
  std::vector<std::pair<std::string, int>> given;  ///< the results of an operation that has steps
  std::vector<Remark> warnings;

  bool reduces() const {
    return signature.pattern == SLABFLOW_REDUCTION || signature.pattern == SLABFLOW_TILES ||
           signature.pattern == SLABFLOW_KEYED;
  }
};

struct Invocation {
  const slabflow_operation* operation = nullptr;
  std::string name;
  bool is_private = false;  ///< it serves only in expansions, so messages leave its name out
  Location where;
  std::vector<NodeId> input_nodes;
  std::vector<Array> inputs;
  bool in_float64 = false;
  std::vector<const slabflow_option*> options;
  std::vector<OptionValue> values;
  /// The plugin's answer before the run, when late options had no values yet.
  Prepared prepared;
  Modes modes{};  ///< of a window

  /// The names of operations from users' plugins have a dot.
  bool is_built_in() const { return name.find('.') == std::string::npos; }
  bool lacks_cuda() const { return operation->run_cuda == nullptr || prepared.unstable.lacks_cuda != 0; }
  const OptionValue& value(std::string_view option) const;
  std::vector<NodeId> late_nodes() const;
  /// Has the plugin prepare the operation. Without `known`, late options are passed as pending. Throws UserError.
  Prepared prepare(const Values& known = {}) const;
  Index workspace_bytes(const Coords& block, bool on_gpu) const;
  /// Throws UserError at the step, and blames the plugin for `fault`.
  [[noreturn]] void refuse_plugin(const std::string& fault) const;
};

/// The context of host services: it remembers why a plugin failed.
struct PluginFailure {
  std::string option;
  std::string message = "it failed without giving a reason";

  static void record(void* context, const char* option, const char* message);
};

}  // namespace slabflow
