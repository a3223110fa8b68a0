// One operation of each access pattern, which between them use every kind of option.
#include <slabflow/kernel.hpp>

namespace {

using namespace slabflow;

/// (a + b) * gain + the flat index, or with the opposite sign.
struct Blend {
  static Schema schema() {
    return {.name = "blend",
            .alias = "mix",
            .help = "Blends two arrays.",
            .min_inputs = 1,
            .options = {{.name = "other", .kind = SLABFLOW_OPTION_INPUT, .flags = SLABFLOW_OPTION_REQUIRED},
                        {.name = "gain", .flags = SLABFLOW_OPTION_LATE, .default_text = "1", .minimum = 0},
                        {.name = "negate", .kind = SLABFLOW_OPTION_FLAG, .default_text = "false"}}};
  }
  Blend(const Request& request, Signature& signature)
      : gain(request.number("gain")), sign(request.flag("negate") ? -1 : 1) {
    if (request.input().dtype != SLABFLOW_FLOAT64) throw OptionError("gain", "it needs float64");
    signature.result(request.input());
  }
  void run_cpu(const Call& call) const {
    const Elements<const double> a(call.input(0));
    const Elements<const double> b(call.input(1));
    const Elements<double> out(call.output());
    const Positions positions(call.output());
    for_each_on_cpu(call, [&](const Position& at) {
      out[at] = sign * ((a[at] + b[at]) * gain + static_cast<double>(positions.flat(at)));
    });
  }

  double gain;
  double sign;
};

/// Weights along one axis, from the element itself forwards or backwards.
struct Taps {
  static Schema schema() {
    return {
        .name = "taps",
        .pattern = SLABFLOW_WINDOW,
        .options = {
            {.name = "axis", .kind = SLABFLOW_OPTION_AXIS, .default_text = "-1"},
            {.name = "weights", .kind = SLABFLOW_OPTION_ARRAY, .flags = SLABFLOW_OPTION_REQUIRED},
            {.name = "way", .kind = SLABFLOW_OPTION_CHOICE, .default_text = "on", .choices = "on back"},
            {.name = "step", .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_PER_AXIS, .default_text = "1"}}};
  }
  Taps(const Request& request, Signature& signature)
      : axis(static_cast<int>(request.integer("axis"))),
        step(request.integer("step", axis) * (request.integer("way") == 0 ? 1 : -1)),
        weights(request.numbers("weights").begin(), request.numbers("weights").end()) {
    const Index reach = (std::ssize(weights) - 1) * step;
    signature.reach(axis, std::max<Index>(-reach, 0), std::max<Index>(reach, 0));
    signature.result(SLABFLOW_FLOAT64);
  }
  Index workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) const { return sizeof(double); }
  void run_cpu(const Call& call) const {
    const Elements<const double> in(call.input());
    const Elements<double> out(call.output());
    double& sum = *static_cast<double*>(call->workspace);
    for_each_on_cpu(call, [&](const Position& at) {
      sum = 0;
      for (Index i = 0; i < std::ssize(weights); ++i) sum += weights[i] * in[at.moved(axis, i * step)];
      out[at] = sum;
    });
  }

  int axis;
  Index step;
  std::vector<double> weights;
};

/// The greatest element of whole numbers in a first round, and how many there are of it in a second.
struct Top {
  static Schema schema() { return {.name = "top", .pattern = SLABFLOW_REDUCTION}; }
  Top(const Request& /*request*/, Signature& signature) {
    signature.state(1, SLABFLOW_MERGE_CUSTOM);
    signature->extra_rounds = 1;
    signature->carry_words = 1;
    signature.result(SLABFLOW_INT64, "value");
    signature.result(SLABFLOW_INT64, "count");
  }
  void run_cpu(const Call& call) const {
    const Elements<const double> in(call.input());
    for_each_on_cpu(call, [&](const Position& at) {
      const auto value = static_cast<int64_t>(in[at]);
      *call->state = call->round == 0 ? std::max(*call->state, value) : *call->state + (value == *call->carry ? 1 : 0);
    });
  }
  void merge(int round, int64_t* into, const int64_t* from) const {
    *into = round == 0 ? std::max(*into, *from) : *into + *from;
  }
  void finish(const Outcome& outcome) const {
    if (outcome->round == 0) {
      *outcome->carry = *outcome->state;
      return;
    }
    *outcome.result<int64_t>(0) = *outcome->carry;
    *outcome.result<int64_t>(1) = *outcome->state;
    outcome.note("found the top");
  }
};

}  // namespace

const slabflow_plugin* slabflow_plugin_entry() { return make_plugin<Blend, Taps, Top>("old"); }
