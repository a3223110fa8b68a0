// What a job asks to be written, as plain data.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/source.hpp"
#include "core/base/sweep_point.hpp"

namespace slabflow {

/// Where a step, or one's result, lies in an HDF5 file.
inline std::string path_of(std::string name) {
  std::ranges::replace(name, '.', '/');
  return "/" + name;
}

/// A step that makes an array which a format needs.
struct Derivation {
  std::string operation;
  std::vector<std::string> inputs;  ///< the names of earlier arrays of the file, or of the job's
  std::string option;
  std::vector<double> numbers{};
  std::string text{};
};

struct SavedArray {
  std::string name;  ///< `step` or `step.result`
  DType dtype = SLABFLOW_BOOL;
  Coords shape;
  /// If the shape depends on data, the largest that it can be. The array is laid out again when it is known.
  std::optional<Coords> bound{};
  bool awaits_length = false;  ///< some length still stands at its bound
  /// Set by the format: it takes the array in whole boxes of this shape. Empty if any box will do. It must not grow
  /// when the shape becomes known.
  Coords chunk{};
  /// Set by the format: it takes only this part of the array, as a job's `select` would name it. Whether there is a
  /// selection must not depend on data.
  std::string selection{};
  /// Set by the format: how the array is made, before any selection. It keeps the type of its first input.
  std::optional<Derivation> derivation{};
  Annotation annotation{};
  std::string path{};  ///< in the file, if the job or the format chooses one
  /// Set by the format: the time that compressing a byte takes, where level 4 of gzip takes 1.
  double encoding_cost = 0;
  Index rounds_per_entry = 0;  ///< if it is a loop's record

  std::string stored_path() const { return path.empty() ? path_of(name) : path; }
};

/// Whether formats for images take its last axis for red, green and blue.
inline bool has_colours(const SavedArray& array) {
  return array.shape.size() >= 3 && array.shape.back() == 3 &&
         (array.dtype == SLABFLOW_UINT8 || array.dtype == SLABFLOW_UINT16);
}

/// A step with several results that an output names as a whole.
struct SavedStep {
  std::string name;
  std::vector<std::string> results;
  Coords input_shape;
  Index tile_edge = 1;
  bool has_table = false;
  std::vector<Axis> input_axes{};

  bool has_results(std::initializer_list<std::string_view> names) const {
    return std::ranges::all_of(names, [&](std::string_view one) { return std::ranges::count(results, one) > 0; });
  }
  /// Whether its table holds the leaves of a tree of cells.
  bool is_tree() const { return has_table && has_results({"origin", "size", "value", "image", "level"}); }
};

struct OutputSpec {
  std::filesystem::path path;
  Location where;  ///< of its name in the job
  std::vector<SavedArray> arrays;
  std::vector<SavedStep> steps;
  FormatOptions options;
  /// On Lustre, the disks that the file is spread over. With 0 the site decides, and with nothing its size does.
  std::optional<Index> stripes;
  /// In a sweep, the values that it is made for.
  SweepPoint point;
  /// If there are any, it compares these points. The names of each one's arrays and steps begin with its prefix.
  std::vector<SweepPoint> compared;
  std::vector<FormatOptions> compared_options;  ///< on a sheet, those of each point's own file
  /// These are set by the format.
  std::vector<std::string> warnings;
  std::vector<std::filesystem::path> files_read;
  /// If there are any, the output is a folder. It replaces only a folder that holds a file with one of these names.
  std::vector<std::string> folder_marks;
  /// The names of further files beside it, which appear with it.
  std::vector<std::string> companions;
};

class OutputChecker {
 public:
  virtual ~OutputChecker() = default;
  /// The options of the format that writes this file. Throws UserError if none does.
  virtual FormatSchema output_options(const std::filesystem::path& /*path*/) const { return {}; }
  /// The options of all formats.
  virtual std::vector<std::string> output_keys() const { return {}; }
  /// Whether this file's format can show all points of a sweep side by side.
  virtual bool makes_sheets(const std::filesystem::path& /*path*/) const { return false; }
  /// Chooses how the arrays are stored, and may choose other results of the saved steps. Throws UserError if the file's
  /// format cannot hold what is asked. Writes no file.
  virtual void lay_out(OutputSpec& output) const = 0;
};

}  // namespace slabflow
