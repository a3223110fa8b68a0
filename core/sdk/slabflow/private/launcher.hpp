// Launches the functions of a header that is compiled at run time.
#pragma once

#include "slabflow/plugin.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {

/// Each function takes one struct by const reference, which the host's code shares with it through the header.
class Launcher {
 public:
  static constexpr Index usual_block = 256;

  /// `constants` are declarations that the template arguments of a function may name.
  Launcher(const Call& call, const slabflow_source* headers, const char* header, std::string constants = "")
      : call_(call), headers_(headers), header_(header), constants_(std::move(constants)) {}

  const Call& call() const { return call_; }

  /// Runs it on whole thread blocks, with at least so many threads. The compiler saves registers so that many blocks
  /// can share a multiprocessor, unless `resident_blocks` tells it how few will.
  template <class Arguments>
  void run(const std::string& function, Index threads, const Arguments& arguments, Index block = usual_block,
           Index shared_bytes = 0, int resident_blocks = 0) const {
    const std::string name = function.substr(0, function.find('<')) + "_kernel";
    const std::string program =
        joined("#include \"", header_, "\"\nnamespace slabflow {\n", constants_,
               "\ntemplate <class Arguments>\nArguments parameter_of(void (*)(const Arguments&));\n",
               "extern \"C\" __global__ void __launch_bounds__(", block,
               resident_blocks > 0 ? joined(", ", resident_blocks) : "", ") ", name,
               "(const __grid_constant__ decltype(parameter_of(&", function, ")) arguments) {\n", function,
               "(arguments);\n}\n}\n");
    call_.launch({headers_, program, name.c_str(), {ceil_div(threads, block), 1, 1}, {block, 1, 1}, shared_bytes},
                 &arguments);
  }

  /// Waits for all that was launched before.
  template <class T>
  T fetch(const T* on_device) const {
    T value{};
    call_.download(&value, on_device, sizeof(T));
    return value;
  }

 private:
  const Call& call_;
  const slabflow_source* headers_;
  const char* header_;
  std::string constants_;
};

}  // namespace slabflow
