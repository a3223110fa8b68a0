// Turns an operation class into the C table of plugin.h, and its exceptions into failures that the runtime reports.
// A plugin includes plugin.hpp, whose make_plugin uses this.
#pragma once

#include <exception>
#include <vector>

#include "slabflow/operation.hpp"
#include "slabflow/plugin.h"

namespace slabflow::detail {

/// Runs `body`, and gives 0. If it throws, this tells the host why and gives 1, since no exception may reach C.
template <class Message, class Body>
int reporting_failure(const Message* message, Body&& body) noexcept {
  try {
    body();
    return 0;
  } catch (const HostFailure&) {
    return 1;
  } catch (const OptionError& error) {
    message->host->fail(message->context, error.option(), error.what());
  } catch (const std::exception& error) {
    message->host->fail(message->context, nullptr, error.what());
  } catch (...) {
    message->host->fail(message->context, nullptr, "it threw something that is not a std::exception");
  }
  return 1;
}

/// The C table of the operation class Op.
template <class Op>
class Binding {
 public:
  Binding() {
    const Schema schema = Op::schema();
    for (const Option& option : schema.options) options_.push_back(option.table());
    for (const slabflow_option& option : options_) option_list_.push_back(&option);
    table_.size = sizeof(table_);
    table_.name = schema.name;
    table_.alias = schema.alias;
    table_.help = schema.help;
    table_.result_help = schema.result_help;
    table_.pattern = schema.pattern;
    table_.min_inputs = schema.min_inputs;
    table_.max_inputs = schema.max_inputs;
    table_.option_count = static_cast<int32_t>(option_list_.size());
    table_.options = option_list_.data();
    table_.complex_use = schema.complex_use;
    table_.example = schema.example;
    bind_required();
    bind_optional();
  }

  static const slabflow_operation* table() {
    static const Binding binding;
    return &binding.table_;
  }

 private:
  static const Op& self(const void* instance) { return *static_cast<const Op*>(instance); }

  void bind_required() {
    table_.prepare = [](const slabflow_request* request, slabflow_signature* raw, void** instance) {
      Signature signature(*raw);
      return reporting_failure(request, [&] { *instance = new Op(Request(*request), signature); });
    };
    table_.release = [](void* instance) { delete static_cast<Op*>(instance); };
  }

  void bind_optional() {
    if constexpr (requires { &Op::run_cpu; }) {
      table_.run_cpu = [](const void* op, const slabflow_call* call) {
        return reporting_failure(call, [&] { self(op).run_cpu(Call(*call)); });
      };
    }
    if constexpr (requires { &Op::run_cuda; }) {
      table_.run_cuda = [](const void* op, const slabflow_call* call) {
        return reporting_failure(call, [&] { self(op).run_cuda(Call(*call)); });
      };
    }
    if constexpr (requires { &Op::workspace_bytes; }) {
      table_.workspace_bytes = [](const void* op, const int64_t* shape, int32_t on_gpu) -> int64_t {
        return self(op).workspace_bytes(shape, on_gpu != 0);
      };
    }
    if constexpr (requires { &Op::merge; }) {
      table_.merge = [](const void* op, int32_t round, int64_t* into, const int64_t* from) {
        self(op).merge(round, into, from);
      };
    }
    if constexpr (requires { &Op::finish; }) {
      table_.finish = [](const void* op, const slabflow_outcome* outcome) {
        return reporting_failure(outcome, [&] { self(op).finish(Outcome(*outcome)); });
      };
    }
  }

  std::vector<slabflow_option> options_;
  std::vector<const slabflow_option*> option_list_;
  slabflow_operation table_{};
};

}  // namespace slabflow::detail
