// Runs other programs, with no shell between.
#pragma once

#include <string>
#include <vector>

namespace slabflow::cluster {

using Words = std::vector<std::string>;

struct Finished {
  int status = 0;  ///< 128 and the signal if one ended it
  std::string output;
  std::string errors;
};

/// `settings` are NAME=VALUE, and apply where the environment has no such name. Throws UserError if the program is not
/// on the path. The program is ended if this process ends first.
Finished run_program(const Words& words, const Words& settings = {});

/// The word as a shell must be given it.
std::string shell_quoted(const std::string& word);
std::string shell_line(const Words& words);

}  // namespace slabflow::cluster
