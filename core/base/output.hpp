// What a job asks to be written, as plain data.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/box.hpp"

namespace slabflow {

/// How many ranks write one file.
enum class WriteMethod { automatic, direct, collective };

struct SavedArray {
  std::string name;  ///< `step` or `step.result`
  DType dtype = SLABFLOW_BOOL;
  Coords shape;
  /// Set by the format: it takes the array in whole boxes of this shape. Empty if any box will do.
  Coords chunk{};
};

struct OutputSpec {
  std::filesystem::path path;
  std::vector<SavedArray> arrays;
  int gzip_level = 0;
  Coords chunks;
  WriteMethod method = WriteMethod::automatic;
};

class OutputChecker {
 public:
  virtual ~OutputChecker() = default;
  /// Sets each array's chunk, or throws UserError if the file's format cannot hold what is asked. Touches no file.
  virtual void lay_out(OutputSpec& output) const = 0;
};

}  // namespace slabflow
