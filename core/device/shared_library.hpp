#pragma once

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace slabflow {

/// A library that is loaded when first needed, so that the program starts where it is absent. It is never unloaded.
class SharedLibrary {
 public:
  /// Takes the first that loads. `advice` ends the message if none does.
  SharedLibrary(const std::vector<std::string>& paths, const char* advice) {
    for (const std::string& path : paths) {
      if (handle_ == nullptr) handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) fail("cannot load {}; {}", paths[0], advice);
  }

  std::filesystem::path path() const {
    const link_map* loaded = nullptr;
    return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name : "";
  }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) fail("a CUDA library lacks the function {}", name);
    return reinterpret_cast<Function*>(symbol);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace slabflow

/// Declares a member that points to this function, in a struct whose first member is the SharedLibrary `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define SLABFLOW_IMPORT(function) decltype(::function)* function = library.find<decltype(::function)>(#function)
