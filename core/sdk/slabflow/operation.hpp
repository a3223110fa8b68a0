// The classes that an operation is written with: its schema, and C++ views of the structs in plugin.h.
// A plugin includes plugin.hpp, which includes this.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "slabflow/dtype.hpp"
#include "slabflow/plugin.h"

namespace slabflow {

using Array = slabflow_array;
using Block = slabflow_block;

/// A refusal that points at one option of the step. `option` must outlive the call: use a literal.
class OptionError : public std::invalid_argument {
 public:
  OptionError(const char* option, const std::string& message) : std::invalid_argument(message), option_(option) {}
  const char* option() const { return option_; }

 private:
  const char* option_;
};

struct Option {
  const char* name = nullptr;
  slabflow_option_kind kind = SLABFLOW_OPTION_REAL;
  uint32_t flags = 0;
  const char* default_text = nullptr;
  double minimum = -std::numeric_limits<double>::infinity();
  double maximum = std::numeric_limits<double>::infinity();
  const char* choices = nullptr;
  const char* help = "";
  const char* neutral_text = nullptr;

  slabflow_option table() const {
    return {sizeof(slabflow_option), name, kind, flags, default_text, minimum, maximum, choices, help, neutral_text};
  }
};

struct Schema {
  const char* name = nullptr;
  const char* alias = nullptr;
  const char* help = "";
  const char* result_help = "";
  int pattern = SLABFLOW_POINTWISE;
  int min_inputs = 1;
  int max_inputs = 1;
  std::vector<Option> options{};
  slabflow_complex_use complex_use = SLABFLOW_REFUSES_COMPLEX;
  const char* example = nullptr;  ///< one step in YAML, such as {op: texture.roughness, input: image, radius: 2}
};

inline Index element_count(const Index* shape, int ndim) {
  Index count = 1;
  for (int axis = 0; axis < ndim; ++axis) count *= shape[axis];
  return count;
}

/// An array of this type and shape, with its type's own real type.
inline Array array_of(DType dtype, std::span<const Index> shape = {}) {
  Array array{sizeof(Array), dtype, real_type_of(dtype), static_cast<int32_t>(shape.size()), {}, {}, 0};
  for (int axis = 0; axis < array.ndim; ++axis) array.shape[axis] = array.bound[axis] = shape[axis];
  return array;
}

/// Builds a declaration of how a result reads one input. At first, every element of the result reads all of the input.
struct InputAccess : slabflow_access {
  InputAccess(int position, const Array& array)
      : slabflow_access{sizeof(slabflow_access), position, {}, {}, {}, 0, {}, {}} {
    for (int axis = 0; axis < array.ndim; ++axis) fix(axis, 0, array.shape[axis]);
    for (Index& index : end) index = std::numeric_limits<Index>::max();
  }

  /// Index i of the result's axis reads `count` elements of the input's, from i * scale + first on.
  InputAccess& follow(int axis, int result_axis, Index scale = 1, Index first = 0, Index count = 1) {
    axes[axis] = {result_axis, scale, first, count, 1, 0, 0};
    return *this;
  }
  InputAccess& fix(int axis, Index first, Index count = 1) { return follow(axis, -1, 1, first, count); }
  /// An element of the result reads `count` elements from floor(offset + slope · its indices) + first on.
  InputAccess& slant(int axis, double offset, std::span<const double> slope, Index first, Index count) {
    slanted_axes |= 1U << axis;
    offsets[axis] = offset;
    std::ranges::copy(slope, slopes[axis]);
    const auto steepest = std::ranges::max_element(slope, {}, [](double each) { return std::abs(each); });
    return follow(axis, static_cast<int>(steepest - slope.begin()), 1, first, count);
  }
  InputAccess& in_layers(int axis) {
    axes[axis].in_layers = 1;
    return *this;
  }
  /// Only these indices of the result's axis read in this way.
  InputAccess& limit(int result_axis, Index from, Index to) {
    begin[result_axis] = from;
    end[result_axis] = to;
    return *this;
  }

  /// Gives the elements of `held` that a box of the result reads, in the shape of that box. Each element of the result
  /// must read exactly one element.
  Block seen_from(Block box, const Block& held) const {
    for (Index& stride : box.strides) stride = 0;
    Index offset = 0;
    for (int axis = 0; axis < held.ndim; ++axis) {
      const slabflow_axis_access& along = axes[axis];
      const Index first = along.first + (along.follows < 0 ? 0 : box.origin[along.follows] * along.scale);
      offset += (first - held.origin[axis]) * held.strides[axis];
      if (along.follows >= 0) box.strides[along.follows] = along.scale * held.strides[axis];
    }
    box.data = static_cast<char*>(held.data) + offset * bytes_of(held.dtype);
    return box;
  }
};

/// An option of a step that an operation expands into.
struct Setting {
  const char* name = nullptr;
  std::vector<double> numbers{};
  bool is_list = false;
  const char* from = nullptr;
  std::string text{};
  bool names_array = false;

  /// A text, or the words of a choice.
  static Setting words(const char* name, std::string text) { return {name, {}, false, nullptr, std::move(text)}; }
  /// The elements of an array of the expansion.
  static Setting array(const char* name, int number) {
    return {name, {static_cast<double>(number)}, false, nullptr, {}, true};
  }
  static Setting list(const char* name, std::vector<double> numbers) { return {name, std::move(numbers), true}; }
  /// The operation's own option of this name: all of it, or its values at these positions.
  static Setting own(const char* name, std::vector<double> positions = {}) {
    const bool is_list = positions.size() > 1;
    return {name, std::move(positions), is_list, name};
  }
};

class Request {
 public:
  explicit Request(const slabflow_request& raw) : raw_(raw) {}
  int input_count() const { return raw_.input_count; }
  const Array& input(int position = 0) const { return *raw_.inputs[position]; }

  const slabflow_value& value(std::string_view name) const {
    for (int i = 0; i < raw_.option_count; ++i) {
      if (name == raw_.options[i]->name) return *raw_.values[i];
    }
    throw std::logic_error("the schema has no option " + std::string(name));
  }
  std::span<const double> numbers(std::string_view name) const {
    const slabflow_value& found = value(name);
    return {found.numbers, static_cast<size_t>(found.count)};
  }
  double number(std::string_view name, int position = 0) const {
    const std::span<const double> all = numbers(name);
    if (position >= std::ssize(all)) throw std::invalid_argument("it needs a value for " + std::string(name));
    return all[position];
  }
  Index integer(std::string_view name, int position = 0) const { return static_cast<Index>(number(name, position)); }
  bool flag(std::string_view name) const { return number(name) != 0; }
  bool given(std::string_view name) const { return value(name).given != 0; }
  /// Gives the value of an option that may differ between the start (0) and the end (1) of an axis.
  double at_end(std::string_view name, int axis, int end) const {
    const Index count = value(name).count;
    return number(name, count == 1 ? 0 : (count > input().ndim ? end * input().ndim : 0) + axis);
  }
  void warn(const char* option, const std::string& message) const {
    if (raw_.host->size > offsetof(slabflow_host, warn)) raw_.host->warn(raw_.context, option, message.c_str());
  }

 private:
  const slabflow_request& raw_;
};

class Signature {
 public:
  explicit Signature(slabflow_signature& raw) : raw_(raw) {}
  slabflow_signature* operator->() const { return &raw_; }
  void result(const Array& array, const char* name = nullptr) { raw_.add_result(&raw_, name, &array); }
  void result(DType dtype, const char* name = nullptr) { result(array_of(dtype), name); }
  void reach(int axis, Index before, Index after) {
    raw_.reach_before[axis] = before;
    raw_.reach_after[axis] = after;
  }
  void access(const slabflow_access& access) { whole().add_access(&raw_, &access); }
  void granule(int axis, Index length) { whole().granule[axis] = length; }
  /// These five say what becomes of names, coordinates and units. A slabflow that has none of those ignores them.
  void keep_units() {
    if (knows_axes()) raw_.keeps_units = 1;
  }
  void new_axis(int axis) { set_source(axis, {SLABFLOW_AXIS_NEW, 0, 0, 1, 0}); }
  void drop_coordinates(int axis) { set_source(axis, {SLABFLOW_AXIS_NAME_ONLY, 0, axis, 1, 0}); }
  /// Index i of the result's axis lies at offset + scale * i along an axis of the first input.
  void sample_axis(int axis, int input_axis, double scale = 1, double offset = 0) {
    set_source(axis, {SLABFLOW_AXIS_SAMPLED, 0, input_axis, scale, offset});
  }
  void axis_of_values(int axis, int input) { set_source(axis, {SLABFLOW_AXIS_OF_VALUES, input, 0, 1, 0}); }
  /// The next five add a step, and give the number of its array. The inputs are the arrays from 0 on.
  int step(const char* operation, const std::vector<int>& inputs, const std::vector<Setting>& settings = {},
           const char* result = nullptr) {
    slabflow_step step = step_of(SLABFLOW_STEP_COMPUTE);
    step.operation = operation;
    step.result = result;
    return add(step, inputs, settings);
  }
  int formula(const std::string& text, const std::vector<int>& arrays, int dtype = -1,
              const std::vector<Index>& shape = {}) {
    slabflow_step step = step_of(SLABFLOW_STEP_COMPUTE);
    step.formula = text.c_str();
    step.dtype = dtype;
    step.ndim = static_cast<int32_t>(std::min<size_t>(shape.size(), max_axes));
    std::copy_n(shape.begin(), step.ndim, step.shape);
    return add(step, arrays, {});
  }
  int values(const Setting& setting) { return add(step_of(SLABFLOW_STEP_VALUES), {}, {setting}); }
  /// Gives the state as a round finds it. `times` may be SLABFLOW_UNTIL_SETTLED.
  int begin_loop(int first, Index times) {
    slabflow_step step = step_of(SLABFLOW_STEP_BEGIN_LOOP);
    step.times = times;
    return add(step, {first}, {});
  }
  int end_loop(int state, int next) { return add(step_of(SLABFLOW_STEP_END_LOOP), {state, next}, {}); }
  void give(int array, const char* name = nullptr) { whole().give(&raw_, name, array); }
  void state(Index words, slabflow_merge merge) {
    raw_.state_words = words;
    raw_.merge = merge;
  }

 private:
  bool knows_axes() const { return raw_.size > offsetof(slabflow_signature, keeps_units); }
  void set_source(int axis, const slabflow_axis_source& source) {
    if (knows_axes()) raw_.axis_sources[axis] = source;
  }

  static slabflow_step step_of(slabflow_step_kind kind) {
    slabflow_step step{};
    step.size = sizeof(step);
    step.dtype = -1;
    step.kind = kind;
    return step;
  }

  int add(slabflow_step step, const std::vector<int>& inputs, const std::vector<Setting>& settings) {
    std::vector<slabflow_setting> raw;
    std::vector<const slabflow_setting*> list;
    raw.reserve(settings.size());
    for (const Setting& one : settings) {
      list.push_back(&raw.emplace_back(
          slabflow_setting{sizeof(slabflow_setting), one.name, one.from, one.is_list ? 1 : 0, std::ssize(one.numbers),
                           one.numbers.data(), one.text.c_str(), one.names_array ? 1 : 0}));
    }
    step.input_count = static_cast<int32_t>(inputs.size());
    step.inputs = inputs.data();
    step.setting_count = static_cast<int32_t>(list.size());
    step.settings = list.data();
    return whole().add_step(&raw_, &step);
  }

  slabflow_signature& whole() const {
    if (raw_.size <= offsetof(slabflow_signature, give))
      throw std::runtime_error("this plugin needs a later release of slabflow");
    return raw_;
  }

  slabflow_signature& raw_;
};

/// Thrown where the runtime has already recorded the cause.
struct HostFailure {};

/// A kernel that the runtime compiles, caches and launches.
struct CudaKernel {
  const slabflow_source* headers = nullptr;
  std::string program;
  const char* entry = nullptr;
  std::array<Index, 3> grid{1, 1, 1};
  std::array<Index, 3> threads{1, 1, 1};
  Index shared_bytes = 0;

  slabflow_launch describe(void** arguments) const {
    slabflow_launch launch{sizeof(launch), headers, program.c_str(), entry, {}, {}, static_cast<uint32_t>(shared_bytes),
                           arguments};
    for (int i = 0; i < 3; ++i) {
      launch.grid[i] = static_cast<uint32_t>(grid[i]);
      launch.threads[i] = static_cast<uint32_t>(threads[i]);
    }
    return launch;
  }
};

class Call {
 public:
  explicit Call(const slabflow_call& raw) : raw_(raw) {}
  const slabflow_call* operator->() const { return &raw_; }
  int input_count() const { return raw_.input_count; }
  const Block& input(int position = 0) const { return *raw_.inputs[position]; }
  const Block& output() const { return *raw_.output; }

  /// Each argument is the address of the bytes of one kernel parameter.
  template <class... Arguments>
  void launch(const CudaKernel& kernel, const Arguments*... arguments) const {
    std::array<void*, sizeof...(Arguments)> addresses{const_cast<Arguments*>(arguments)...};
    const slabflow_launch launch = kernel.describe(addresses.data());
    if (raw_.host->launch(raw_.context, &launch) != 0) throw HostFailure{};
  }
  void upload(void* to, const void* from, Index bytes) const {
    if (raw_.host->upload(raw_.context, to, from, bytes) != 0) throw HostFailure{};
  }
  /// `from` may have any strides.
  void copy(const Block& from, const Block& to) const {
    if (raw_.host->size <= offsetof(slabflow_host, copy))
      throw std::runtime_error("this plugin needs a later release of slabflow");
    if (raw_.host->copy(raw_.context, &from, &to) != 0) throw HostFailure{};
  }
  /// Waits for all that was launched before.
  void download(void* to, const void* from, Index bytes) const {
    if (raw_.host->download(raw_.context, to, from, bytes) != 0) throw HostFailure{};
  }

 private:
  const slabflow_call& raw_;
};

class Outcome {
 public:
  explicit Outcome(const slabflow_outcome& raw) : raw_(raw) {}
  const slabflow_outcome* operator->() const { return &raw_; }
  template <class T>
  T* result(int position = 0) const {
    return static_cast<T*>(raw_.results[position]);
  }
  void note(const std::string& text) const { raw_.host->note(raw_.context, text.c_str()); }

 private:
  const slabflow_outcome& raw_;
};

}  // namespace slabflow
