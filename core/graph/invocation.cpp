#include "core/graph/invocation.hpp"

#include <deque>

#include "core/base/sized_struct.hpp"

namespace slabflow {
namespace {

/// The C form of option values, which points into them.
class RawValues {
 public:
  const slabflow_value* add(const OptionValue& value) {
    slabflow_value& raw = values_.emplace_back();
    raw.size = sizeof(raw);
    raw.given = value.given ? 1 : 0;
    raw.pending = value.late_nodes().empty() ? 0 : 1;
    raw.ndim = value.shape.size();
    std::ranges::copy(value.shape, raw.shape);
    raw.count = value.items.empty() ? std::ssize(value.numbers) : std::ssize(value.items);
    raw.numbers = value.numbers.data();
    std::vector<double>& residues = residues_.emplace_back(value.residues);
    if (!residues.empty()) residues.resize(value.numbers.size());
    raw.residues = residues.empty() ? nullptr : residues.data();
    std::vector<const slabflow_value*>& items = lists_.emplace_back();
    for (const OptionValue& item : value.items) items.push_back(add(item));
    raw.items = items.data();
    raw.text = value.text.c_str();
    return &raw;
  }

 private:
  std::deque<slabflow_value> values_;
  std::deque<std::vector<double>> residues_;
  std::deque<std::vector<const slabflow_value*>> lists_;
};

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

ExpandedStep copy_of(const slabflow_step& raw) {
  ExpandedStep step{text_of(raw.operation),
                    text_of(raw.formula),
                    text_of(raw.result),
                    {},
                    {raw.inputs, raw.inputs + raw.input_count}};
  if (raw.dtype >= 0 && raw.dtype < dtype_count) step.dtype = static_cast<DType>(raw.dtype);
  step.kind = raw.kind;
  step.shape = Coords(std::span(raw.shape, std::clamp(raw.ndim, 0, max_axes)));
  step.times = raw.times;
  for (const slabflow_setting* given : std::span(raw.settings, raw.setting_count)) {
    const slabflow_setting setting = widened(given);
    step.options.push_back({text_of(setting.name),
                            text_of(setting.from),
                            {.given = true,
                             .shape = setting.is_list != 0 ? Coords{setting.count} : Coords{},
                             .numbers = {setting.numbers, setting.numbers + setting.count},
                             .text = text_of(setting.text)},
                            setting.names_array != 0});
  }
  return step;
}

/// The context of the host's services while an operation prepares.
struct Reports : PluginFailure {
  std::vector<std::pair<std::string, std::string>> warnings;

  static void warn(void* context, const char* option, const char* message) {
    static_cast<Reports*>(static_cast<PluginFailure*>(context))
        ->warnings.emplace_back(text_of(option), text_of(message));
  }
};

/// A signature that collects its results. The plugin sees only the first member.
struct Collector {
  slabflow_signature signature;
  Prepared* prepared;
  int input_count;

  static void add_result(slabflow_signature* self, const char* name, const slabflow_array* array) {
    reinterpret_cast<Collector*>(self)->prepared->results.push_back({text_of(name), widened(array)});
  }
  static void add_access(slabflow_signature* self, const slabflow_access* access) {
    reinterpret_cast<Collector*>(self)->prepared->accesses.push_back(widened(access));
  }
  static int32_t add_step(slabflow_signature* self, const slabflow_step* given) {
    const auto& collector = *reinterpret_cast<Collector*>(self);
    collector.prepared->steps.push_back(copy_of(widened(given)));
    return collector.input_count + static_cast<int32_t>(collector.prepared->steps.size()) - 1;
  }
  static void give(slabflow_signature* self, const char* name, int32_t array) {
    reinterpret_cast<Collector*>(self)->prepared->given.emplace_back(text_of(name), array);
  }
};

void check_signature(const Invocation& invocation, const Prepared& prepared) {
  const slabflow_signature& signature = prepared.signature;
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) invocation.refuse_plugin(fault);
  };
  if (!prepared.steps.empty() || !prepared.given.empty())
    return require(!prepared.given.empty(), "it adds steps, but gives no result");
  require(invocation.operation->run_cpu != nullptr, "it has neither a kernel nor steps");
  const bool is_built_in = invocation.is_built_in();
  const bool reduces = prepared.reduces();
  require(reduces || signature.pattern == SLABFLOW_POINTWISE || signature.pattern == SLABFLOW_DECLARED ||
              (signature.pattern == SLABFLOW_WINDOW && invocation.operation->pattern == SLABFLOW_WINDOW),
          "its access pattern is unknown");
  require(signature.pattern <= SLABFLOW_EXPANDED || is_built_in, "its access pattern is not one of the SDK's");
  require(!prepared.results.empty() && prepared.results.size() <= SLABFLOW_MAX_RESULTS,
          "it declares no result, or too many");
  for (const Prepared::Result& result : prepared.results) {
    require(result.array.ndim >= 0 && result.array.ndim <= max_axes &&
                static_cast<unsigned>(result.array.dtype) < dtype_count,
            "a result has an unknown type or too many axes");
  }
  for (int axis = 0; axis < max_axes; ++axis) {
    require(signature.reach_before[axis] >= 0 && signature.reach_after[axis] >= 0,
            "the reach of its window is negative");
  }
  for (size_t i = 0; prepared.results.size() > 1 && i < prepared.results.size(); ++i) {
    const Prepared::Result& result = prepared.results[i];
    require(reduces || (!result.name.empty() &&
                        std::ranges::count(prepared.results, result.name, &Prepared::Result::name) == 1),
            "each of its results needs a name of its own");
    const Array& first = prepared.results[0].array;
    require(
        signature.pattern != SLABFLOW_DECLARED ||
            (result.array.ndim == first.ndim && std::equal(first.shape, first.shape + first.ndim, result.array.shape)),
        "its results differ in shape");
  }
  require(prepared.accesses.empty() || signature.pattern == SLABFLOW_DECLARED || is_built_in,
          "it declares an access, but its pattern is not SLABFLOW_DECLARED");
  int layered_axes = 0;
  for (const slabflow_access& access : prepared.accesses) {
    const auto is_finite = [](const auto& numbers) {
      return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
    };
    require(is_finite(access.offsets) && std::ranges::all_of(access.slopes, is_finite),
            "an offset or a slope of a slanted access is not finite");
    require(access.input >= 0 && access.input < std::ssize(invocation.inputs), "an access names no input");
    for (const slabflow_axis_access& axis : std::span(access.axes, invocation.inputs[access.input].ndim)) {
      require(axis.follows >= -1 && axis.follows < prepared.results[0].array.ndim,
              "an access follows no axis of the result");
      require(axis.count >= 0 && axis.scale != 0 && axis.divisor >= 1 && (axis.scale > 0 || axis.divisor == 1),
              "an access has a negative count, a scale of 0, or a wrong divisor");
      require(axis.indexed_by >= 0 && axis.indexed_by < std::ssize(invocation.inputs),
              "an access is indexed by no input");
      require(axis.in_layers == 0 || (axis.divisor == 1 && ++layered_axes == 1),
              "in_layers may be set on only one axis, which must have no divisor");
    }
  }
  require(!reduces || (signature.state_words >= (is_built_in ? 0 : 1) && invocation.operation->finish != nullptr),
          "a reduction needs a state and a finish function");
  require(!reduces || signature.merge != SLABFLOW_MERGE_CUSTOM || invocation.operation->merge != nullptr,
          "it has no merge function");
}

}  // namespace

void OptionValue::set_number(Index position, const HostArray& source, Index element) {
  if (position == std::ssize(numbers)) numbers.emplace_back();
  const double number = numbers.at(position) = source.get<double>(element);
  if (is_real(source.dtype()) || source.exact(element) == number) return;
  residues.resize(numbers.size());
  residues[position] = static_cast<double>(source.exact(element) - number);
}

std::vector<NodeId> OptionValue::late_nodes() const {
  std::vector<NodeId> nodes;
  nodes.reserve(late.size());
  for (const auto& entry : late) nodes.push_back(entry.second);
  for (const OptionValue& item : items) std::ranges::copy(item.late_nodes(), std::back_inserter(nodes));
  return nodes;
}

OptionValue OptionValue::picked(std::span<const double> positions) const {
  OptionValue part{.given = given, .where = where};
  for (const double position : positions) {
    if (!(position >= 0 && position < static_cast<double>(numbers.size())))
      refuse(where, "a plugin asks for a value that this option lacks");
    const auto from = static_cast<Index>(position);
    if (const auto found = std::ranges::find(late, from, &std::pair<Index, NodeId>::first); found != late.end())
      part.late.emplace_back(std::ssize(part.numbers), found->second);
    part.numbers.push_back(numbers[from]);
  }
  return part;
}

OptionValue OptionValue::resolved(const Values& values) const {
  OptionValue result = *this;
  result.late.clear();
  for (const auto& [position, node] : late) {
    const HostArray& known = values(node);
    for (Index i = 0; i < known.shape().product(); ++i) result.set_number(position + i, known, i);
  }
  for (OptionValue& item : result.items) item = item.resolved(values);
  return result;
}

void check_limits(const slabflow_option& option, double number, const Location& where) {
  if (option.kind == SLABFLOW_OPTION_INTEGER && !(std::abs(number) <= 0x1p53 && number == std::floor(number)))
    refuse(where, "'{}' must be a whole number up to 2^53, not {}", option.name, number);
  const bool limited = std::isfinite(option.minimum) || std::isfinite(option.maximum);
  if (limited && std::isnan(number))
    refuse(where,
           "'{}' must be a number, not nan; if it comes from a mean, max or the like of data with NaN, give that step "
           "skip_nan: true",
           option.name);
  if (number < option.minimum) refuse(where, "'{}' must be at least {}, not {}", option.name, option.minimum, number);
  if (number > option.maximum) refuse(where, "'{}' must be at most {}, not {}", option.name, option.maximum, number);
}

void PluginFailure::record(void* context, const char* option, const char* message) {
  auto& failure = *static_cast<PluginFailure*>(context);
  failure.option = text_of(option);
  if (message != nullptr) failure.message = message;
}

const OptionValue& Invocation::value(std::string_view option) const {
  return values.at(std::ranges::find(options, option, &slabflow_option::name) - options.begin());
}

std::vector<NodeId> Invocation::late_nodes() const {
  std::vector<NodeId> nodes;
  for (const OptionValue& one : values) std::ranges::copy(one.late_nodes(), std::back_inserter(nodes));
  return nodes;
}

Prepared Invocation::prepare(const Values& known) const {
  std::vector<OptionValue> current = values;
  RawValues storage;
  std::vector<const slabflow_value*> raw_values;
  for (size_t i = 0; i < current.size(); ++i) {
    if (known) current[i] = current[i].resolved(known);
    for (size_t j = 0; known && !values[i].late.empty() && j < current[i].numbers.size(); ++j) {
      check_limits(*options[i], current[i].numbers[j], current[i].where);
    }
    raw_values.push_back(storage.add(current[i]));
  }
  std::vector<const Array*> raw_inputs;
  raw_inputs.reserve(inputs.size());
  for (const Array& input : inputs) raw_inputs.push_back(&input);

  Reports failure;
  const slabflow_host host{sizeof(host), &PluginFailure::record, nullptr, nullptr, nullptr, nullptr,
                           nullptr,      &Reports::warn};
  const slabflow_request request{sizeof(request),
                                 &host,
                                 static_cast<PluginFailure*>(&failure),
                                 static_cast<int32_t>(inputs.size()),
                                 raw_inputs.data(),
                                 static_cast<int32_t>(options.size()),
                                 options.data(),
                                 raw_values.data()};
  Prepared result;
  Collector collector{{}, &result, request.input_count};
  collector.signature.size = sizeof(slabflow_signature);
  collector.signature.pattern = operation->pattern;
  collector.signature.add_result = &Collector::add_result;
  collector.signature.add_access = &Collector::add_access;
  collector.signature.add_step = &Collector::add_step;
  collector.signature.give = &Collector::give;
  collector.signature.unstable = &result.unstable;
  void* instance = nullptr;
  const auto place_of = [&](const std::string& option) {
    return std::ranges::count(options, option, &slabflow_option::name) > 0 ? value(option).where : where;
  };
  if (operation->prepare(&request, &collector.signature, &instance) != 0)
    refuse(place_of(failure.option), "{}: {}", name, failure.message);
  for (const auto& [option, text] : failure.warnings)
    result.warnings.push_back({Remark::Kind::warning, place_of(option).text(), text});
  result.instance = std::shared_ptr<void>(instance, operation->release);
  result.signature = collector.signature;
  result.signature.unstable = nullptr;
  check_signature(*this, result);
  return result;
}

Index Invocation::workspace_bytes(const Coords& block, bool on_gpu) const {
  if (operation->workspace_bytes == nullptr || (on_gpu && lacks_cuda())) return 0;
  Index bytes = 0;
  try {
    bytes = operation->workspace_bytes(prepared.instance.get(), block.data(), on_gpu ? 1 : 0);
  } catch (...) {
    refuse(where, "{} failed to size its workspace: {}", name, describe_thrown());
  }
  if (bytes < 0) refuse_plugin(fmt::format("its workspace has {} bytes", bytes));
  return bytes;
}

void Invocation::refuse_plugin(const std::string& fault) const {
  refuse(where, "the plugin of {} is faulty: {}", name, fault);
}

}  // namespace slabflow
