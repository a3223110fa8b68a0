#pragma once

#include "core/session/run.hpp"
#include "library/binding.hpp"

namespace slabflow::library {

/// All that a caller has said of a job. None of it is checked before it runs.
struct Session {
  std::string file;
  std::optional<std::string> text{};  ///< in place of the file's
  std::map<std::string, std::string> settings{};
  std::map<std::string, std::string> options{};
  Bindings inputs{};
  Bindings outputs{};

  /// Collective. Throws AgreedError.
  Report run(const Communicator& comm, std::vector<std::string>& warnings) const;
};

}  // namespace slabflow::library
