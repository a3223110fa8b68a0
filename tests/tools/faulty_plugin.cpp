// An outside plugin with no CUDA kernels, which goes wrong in the way that a test asks for.
#include <csignal>
#include <filesystem>
#include <thread>

#include "slabflow/kernel.hpp"

namespace {

using namespace slabflow;

/// It fails or dies at a chosen row, or lets the split show. It can also be slow, until a file called hurry appears.
class Copy {
 public:
  static Schema schema() {
    return {.name = "copy",
            .options = {
                {.name = "row", .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_LATE, .default_text = "-1"},
                {.name = "fault",
                 .kind = SLABFLOW_OPTION_CHOICE,
                 .default_text = "throw",
                 .choices = "throw die leak number workspace forget"},
                {.name = "seconds_per_row", .default_text = "0"}}};
  }

  Copy(const Request& request, Signature& signature)
      : row_(request.integer("row")),
        fault_(static_cast<Fault>(request.integer("fault"))),
        delay_(request.number("seconds_per_row")) {
    if (request.input().dtype != SLABFLOW_FLOAT32) throw std::invalid_argument("it takes float32");
    signature.result(request.input());
  }

  Index workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) const {
    if (fault_ == has_no_workspace) throw std::length_error("no size will do");
    return 0;
  }

  void run_cpu(const Call& call) const {
    const Block& output = call.output();
    for (int i = 0; fault_ == forgets_memory && i < 10; ++i) [[maybe_unused]] int* volatile lost = new int[25];
    if (row_ >= output.origin[0] && row_ < output.origin[0] + output.shape[0]) {
      if (fault_ == dies) std::raise(SIGKILL);
      if (fault_ == throws_a_number) throw row_;
      throw std::runtime_error("this row is cursed");
    }
    if (delay_ > 0 && !std::filesystem::exists("hurry"))
      std::this_thread::sleep_for(std::chrono::duration<double>(delay_) * output.shape[0]);
    const Elements<const float> in(call.input());
    const Elements<float> out(output);
    for_each_on_cpu(call, [&](const Position& at) { out[at] = in[at]; });
    if (fault_ == leaks) *static_cast<float*>(output.data) = -1;
  }

 private:
  enum Fault { throws, dies, leaks, throws_a_number, has_no_workspace, forgets_memory };

  Index row_;
  Fault fault_;
  double delay_;
};

/// Gives the next element along the last axis, but does not declare that reach.
struct Peek {
  static Schema schema() { return {.name = "peek", .pattern = SLABFLOW_WINDOW}; }
  Peek(const Request& request, Signature& signature) { signature.result(request.input()); }

  void run_cpu(const Call& call) const {
    const Elements<const float> in(call.input());
    const Elements<float> out(call.output());
    const int last = call.input().ndim - 1;
    const Index end = call.input().global_shape[last] - 1;
    for_each_on_cpu(call, [&](const Position& at) { out[at] = in[at.moved(last, at[last] < end ? 1 : 0)]; });
  }
};

/// The exclusive or of int64 elements. Its merge fails when it is given `cursed`.
struct Xor {
  static Schema schema() {
    return {.name = "xor",
            .pattern = SLABFLOW_REDUCTION,
            .options = {{.name = "cursed", .kind = SLABFLOW_OPTION_INTEGER, .default_text = "-1"}}};
  }
  Xor(const Request& request, Signature& signature) : cursed(request.integer("cursed")) {
    signature.state(1, SLABFLOW_MERGE_CUSTOM);
    signature.result(SLABFLOW_INT64);
  }

  void run_cpu(const Call& call) const {
    const Elements<const int64_t> in(call.input());
    for_each_on_cpu(call, [&](const Position& at) { *call->state ^= in[at]; });
  }
  void merge(int /*round*/, int64_t* into, const int64_t* from) const {
    *into ^= *from;
    if (*into == cursed) throw std::runtime_error("this state is cursed");
  }
  void finish(const Outcome& outcome) const { *outcome.result<int64_t>() = *outcome->state; }

  Index cursed;
};

/// The least of int64 elements. The option `forget` leaves out its state, or asks for a value that it was not given.
struct Least {
  static Schema schema() {
    return {.name = "least",
            .pattern = SLABFLOW_REDUCTION,
            .options = {
                {.name = "forget", .kind = SLABFLOW_OPTION_CHOICE, .default_text = "no", .choices = "no state value"},
                {.name = "spare"}}};
  }
  Least(const Request& request, Signature& signature) {
    if (request.integer("forget") == 2) request.number("spare");
    if (request.integer("forget") != 1) signature.state(1, SLABFLOW_MERGE_MIN);
    signature.result(SLABFLOW_INT64);
  }

  void run_cpu(const Call& call) const {
    const Elements<const int64_t> in(call.input());
    for_each_on_cpu(call, [&](const Position& at) { *call->state = std::min(*call->state, in[at]); });
  }
  void finish(const Outcome& outcome) const { *outcome.result<int64_t>() = *outcome->state; }
};

/// The same with a declared access, which names only the element's own place.
struct Skew : Peek {
  static Schema schema() { return {.name = "skew", .pattern = SLABFLOW_DECLARED}; }
  Skew(const Request& request, Signature& signature) : Peek(request, signature) {
    InputAccess access(0, request.input());
    for (int axis = 0; axis < request.input().ndim; ++axis) access.follow(axis, axis);
    signature.access(access);
  }
};

/// An opening and what it takes away, as steps.
struct TopHat {
  static Schema schema() {
    return {.name = "top_hat",
            .pattern = SLABFLOW_EXPANDED,
            .options = {{.name = "size",
                         .kind = SLABFLOW_OPTION_INTEGER,
                         .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS},
                        {.name = "fault",
                         .kind = SLABFLOW_OPTION_CHOICE,
                         .default_text = "none",
                         .choices = "none endless array option"}}};
  }

  TopHat(const Request& request, Signature& signature) {
    const Index fault = request.integer("fault");
    if (fault == 1) signature.step("faulty.top_hat", {0}, {Setting::own("size"), Setting::own("fault")});
    if (fault == 3) signature.step("laplace", {0}, {{"edge", {1}}});
    const int eroded = signature.step("minimum_filter", {fault == 2 ? 9 : 0}, {Setting::own("size")});
    const int opened = signature.step("maximum_filter", {eroded}, {Setting::own("size")});
    signature.give(opened, "opened");
    signature.give(signature.formula("a - b", {0, opened}), "rest");
  }
};

struct Clash : Peek {
  using Peek::Peek;
  static Schema schema() { return {.name = "clash", .pattern = SLABFLOW_WINDOW, .options = {{.name = "mode"}}}; }
};

}  // namespace

const slabflow_plugin* slabflow_plugin_entry() {
  const char* asked = std::getenv("FAULTY_ENTRY");
  const std::string_view fault = asked != nullptr ? asked : "";
  if (fault == "throw") throw std::runtime_error("there is no licence");
  if (fault == "null") return nullptr;
  if (fault == "twice") return make_plugin<Copy, Copy>("faulty");
  if (fault == "option") return make_plugin<Clash>("faulty");
  static slabflow_plugin plugin = *make_plugin<Copy, Peek, Skew, TopHat, Xor, Least>("faulty");
  if (fault == "version") plugin.abi_version = 99;
  return &plugin;
}
