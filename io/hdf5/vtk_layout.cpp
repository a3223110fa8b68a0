#include "io/hdf5/vtk_layout.hpp"

#include <bitset>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/job/tree.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/sink.hpp"

namespace slabflow::hdf5 {
namespace {

/// Marks the axes that a rectilinear grid must reverse, since VTK needs its coordinates to rise.
std::bitset<max_axes> falling_axes(const std::vector<Axis>& places, const Coords& shape) {
  std::bitset<max_axes> falling;
  for (int axis = 0; is_stretched(places) && axis < shape.size(); ++axis) {
    const Axis& own = places[axis];
    falling[axis] = shape[axis] > 1 && own.coordinate(1) < own.coordinate(0);
    for (Index i = 1; i < shape[axis]; ++i) {
      const double step = own.coordinate(i) - own.coordinate(i - 1);
      if (!(falling[axis] ? step < 0 : step > 0))
        refuse({},
               "VTK needs coordinates that only rise or only fall, but axis {} goes from {} to {} at its element {}; "
               "give the output a 'spacing' to place the elements evenly",
               axis, own.coordinate(i - 1), own.coordinate(i), i);
    }
  }
  return falling;
}

void check_names_differ(const OutputSpec& output) {
  std::map<std::string, std::string> shown;
  for (const SavedArray& array : output.arrays) {
    if (const auto [first, is_new] = shown.emplace(vtk_name_of(array), array.name); !is_new)
      refuse({}, "'{}' and '{}' would both be called '{}' in VTK; rename one of them", first->second, array.name,
             first->first);
  }
}

/// Selects what VTK can read: no array that has an axis of length 1 before its last, and no empty one.
void select_for_vtk(OutputSpec& output, const std::vector<Axis>& places) {
  const auto falling = falling_axes(places, output.arrays[0].shape);
  const int last = output.arrays[0].shape.size() - 1;
  for (SavedArray& array : output.arrays) {
    if (array.shape.product() == 0)
      refuse({}, "'{}' has the shape {}, but VTK cannot read an empty image", array.name, describe(array.shape));
    Coords kept;
    Coords chunk;
    std::string selection;
    for (int axis = 0; axis < array.shape.size(); ++axis) {
      const bool keeps = array.shape[axis] > 1 || axis >= last;
      if (keeps) kept.push_back(array.shape[axis]);
      if (keeps && !array.chunk.empty()) chunk.push_back(array.chunk[axis]);
      selection += !keeps ? "0," : falling[axis] ? "::-1," : ":,";
    }
    array.chunk = chunk;
    if (std::exchange(array.shape, kept) != kept || array.bound || falling.any()) array.selection = selection;
  }
}

/// Each vector is one more array, whose last axis has the components.
void add_vectors(OutputSpec& output, const Tree& vectors) {
  for (const Tree& vector : vectors.as_map("the components of each vector, as in velocity: [u, v, w]")) {
    if (!is_identifier(vector.key) || std::ranges::count(output.arrays, vector.key, &SavedArray::name) > 0)
      refuse(vector.key_where,
             "'{}' cannot name a vector: use only letters, digits and _, and a name that no saved array has",
             vector.key);
    if (vector.as_list().size() != 3)
      refuse(vector.where, "a vector must list three components: the arrays along x, y and z");
    SavedArray whole;
    Derivation stack{"stack", {}, "axis", {-1}};
    for (const Tree* name : vector.as_list()) {
      const auto part = std::ranges::find(output.arrays, name->as_text("a name"), &SavedArray::name);
      if (part == output.arrays.end() || part->derivation)
        refuse(name->where, "the component '{}' must be among the saved arrays; add it to 'save'", name->text);
      if (!stack.inputs.empty() && part->dtype != whole.dtype)
        refuse(name->where, "the components of a vector must have the same type; convert them with 'dtype'");
      stack.inputs.push_back(part->name);
      whole = *part;
    }
    whole.name = vector.key;
    whole.path.clear();
    whole.derivation = stack;
    whole.shape.push_back(3);
    if (whole.bound) refuse(vector.where, "the shape of a vector must be known before the run");
    output.arrays.push_back(whole);
  }
}

}  // namespace

const SavedStep* tree_of(const OutputSpec& output) {
  const auto found = std::ranges::find_if(output.steps, &SavedStep::is_tree);
  return found == output.steps.end() ? nullptr : &*found;
}

std::vector<Axis> places_of(const OutputSpec& output) {
  const SavedStep* tree = tree_of(output);
  std::vector<Axis> axes = tree != nullptr ? tree->input_axes : output.arrays[0].annotation.axes;
  const FormatValue* origin = output.options.given("origin");
  if (origin != nullptr && origin->numbers.size() != 1 && origin->numbers.size() != axes.size())
    refuse(origin->where, "'origin' has {}, but the data have {}; give one value, or one for each axis",
           counted(std::ssize(origin->numbers), "value"), counted(std::ssize(axes), "axis", "axes"));
  for (size_t number = 0; number < axes.size(); ++number) {
    Axis& axis = axes[number];
    const bool is_placed = axis.has_coordinates() && !(axis.even && output.options.contains("spacing"));
    std::optional<EvenSpacing> even = axis.as_even();
    if (axis.listed && axis.listed->shape()[0] > 1 && !even) {
      if (origin != nullptr)
        refuse(origin->where, "axis {} has coordinates of its own, so 'origin' cannot move it; leave 'origin' out",
               number);
      continue;
    }
    if (!even) even = {1, is_placed && axis.listed->shape()[0] > 0 ? axis.coordinate(0) : 0};
    if (origin != nullptr || !is_placed)
      even->origin =
          even->spacing / 2 + (origin != nullptr ? origin->numbers[std::min(number, origin->numbers.size() - 1)] : 0);
    axis = {.even = even};
  }
  return axes;
}

bool is_stretched(const std::vector<Axis>& places) {
  return std::ranges::any_of(places, [](const Axis& axis) { return !axis.even; });
}

std::string vtk_name_of(const SavedArray& array) {
  // VTK takes a dot for a part of a path.
  std::string name = array.name;
  std::ranges::replace(name, '.', '_');
  return name;
}

FormatSchema vtk_options() {
  FormatSchema schema = storage_options();
  schema.push_back({.name = "origin", .flags = SLABFLOW_OPTION_LIST, .minimum = -1e300, .maximum = 1e300});
  // Every output takes a spacing. This format also needs to know whether it was given.
  for (const char* name : {"spacing", "vectors"}) schema.push_back({.name = name, .kind = SLABFLOW_OPTION_TEXT});
  return schema;
}

void lay_out_for_vtk(OutputSpec& output) {
  const SavedStep* tree = tree_of(output);
  if (tree == nullptr && !output.steps.empty() && output.steps[0].has_table)
    refuse({}, "the table of '{}' goes in a .csv or .h5 file, not a .vtkhdf one", output.steps[0].name);
  const Coords shape = tree != nullptr ? tree->input_shape : output.arrays[0].shape;
  for (const SavedArray& array : output.arrays) {
    const bool belongs = tree != nullptr ? array.name.starts_with(tree->name + ".")
                                         : array.shape == shape && !shape.empty() && shape.size() <= 3;
    if (!belongs)
      refuse({}, "a .vtkhdf file holds one refine step, or arrays of one shape with 1 to 3 axes, but '{}' is {}",
             array.name, describe(array.shape));
    if (split(array.name, '.')[0] == "VTKHDF")
      refuse({}, "the .vtkhdf format uses the name VTKHDF itself; give the array another name");
  }
  if (tree != nullptr && (compression_of(output).method != Compression::none || output.options.contains("chunks")))
    refuse({},
           "the mesh of a refine step cannot have 'compression' or 'chunks' in a .vtkhdf file; remove those options");
  if (tree != nullptr && output.arrays[origins].name != tree->name + ".origin")
    refuse({}, "in the list of what to save, name the step '{}' before any of its single results", tree->name);
  if (tree != nullptr &&
      std::ranges::any_of(output.arrays, [](const SavedArray& array) { return !array.path.empty(); }))
    refuse({}, "the mesh of a refine step has a fixed place in a .vtkhdf file, so it cannot be saved at another path");
  const std::vector<Axis> places = places_of(output);
  if (const FormatValue* vectors = output.options.given("vectors")) {
    if (tree != nullptr)
      refuse(
          vectors->where,
          "'vectors' does not apply to the mesh of a refine step; list the components in that step's 'fields' instead");
    add_vectors(output, *vectors->tree);
  }
  lay_out(output);
  if (tree != nullptr) return;
  check_names_differ(output);
  select_for_vtk(output, places);
}

}  // namespace slabflow::hdf5
