// Builds the text of generated kernels and of messages.
#pragma once

#include <charconv>
#include <string>
#include <type_traits>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// Appends each part as CUDA would spell it: text, numbers, bools and element types.
template <class... Parts>
void append(std::string& text, const Parts&... parts) {
  const auto append_one = [&]<class Part>(const Part& part) {
    if constexpr (is_same<Part, DType>) {
      text += cuda_name_of(part);
    } else if constexpr (is_same<Part, bool>) {
      text += part ? "true" : "false";
    } else if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else if constexpr (is_same<Part, double>) {
      std::array<char, 32> shortest{};
      text.append(shortest.data(),
                  std::to_chars(shortest.begin(), shortest.end(), part, std::chars_format::scientific).ptr);
    } else {
      text += part;
    }
  };
  (append_one(parts), ...);
}

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string text;
  append(text, parts...);
  return text;
}

/// A program whose kernel `entry(parameters)` is `body`, inside the namespace slabflow.
inline std::string kernel_source(const std::string& header, const std::string& bounds, const char* entry,
                                 const std::string& parameters, const std::string& body) {
  return joined("#include \"", header, "\"\nnamespace slabflow {\nextern \"C\" __global__ void __launch_bounds__(",
                bounds, ") ", entry, "(", parameters, ") {\n", body, "\n}\n}\n");
}

}  // namespace slabflow
