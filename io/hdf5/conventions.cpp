#include "io/hdf5/conventions.hpp"

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"

namespace slabflow::hdf5 {
namespace {

using Numbers = std::vector<HostArray>;

/// One term of NeXus's (data + offset) * scaling_factor, and what the file calls it.
struct NexusTerm {
  std::string name;
  double value = 0;
  bool is_array = false;
};

/// It is an attribute of the dataset, or a field beside it: `NAME_offset`, or for a group's signal also `offset`.
std::optional<NexusTerm> nexus_term(hid_t file, const Dataset& dataset, const char* name,
                                    const Conventions& conventions) {
  // The offset of a transformation is a vector in space, and says nothing of the values.
  const bool is_transformation = H5Aexists(dataset.handle, "transformation_type") > 0;
  const Numbers numbers = read_numbers(dataset.handle, name);
  const Numbers own =
      numbers.empty() ? numbers_in_text(attributes_on(dataset.handle), name).value_or(Numbers{}) : numbers;
  if (own.size() == 1 && !is_transformation) return NexusTerm{name, own[0].get<double>()};

  const std::filesystem::path path = conventions.info().dataset;
  const std::optional<Handle> group = try_open(file, path.parent_path(), H5I_GROUP);
  if (!group || (H5Aexists(*group, "NX_class") <= 0 && H5Aexists(*group, "signal") <= 0)) return std::nullopt;
  std::vector<std::string> fields{path.filename().string() + "_" + name};
  if (read_text(*group, "signal").value_or("data") == path.filename() || H5Aexists(dataset.handle, "signal") > 0)
    fields.emplace_back(name);
  for (const std::string& field : fields) {
    const std::optional<Handle> beside = try_open(*group, field, H5I_DATASET);
    if (!beside || !element_type(Handle(H5Dget_type(*beside), dataset.context))) continue;
    NexusTerm term{field, 0, H5Sget_simple_extent_npoints(Handle(H5Dget_space(*beside), dataset.context)) != 1};
    if (!term.is_array)
      check(H5Dread(*beside, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &term.value), dataset.context);
    return term;
  }
  return std::nullopt;
}

void read_nexus_scaling(hid_t file, const Dataset& dataset, const Conventions& conventions) {
  const NexusTerm offset = nexus_term(file, dataset, "offset", conventions).value_or(NexusTerm{"", 0});
  const NexusTerm factor = nexus_term(file, dataset, "scaling_factor", conventions).value_or(NexusTerm{"", 1});
  const bool has_arrays = offset.is_array || factor.is_array;
  if (offset.value == 0 && factor.value == 1 && !has_arrays) return;
  const std::string convention = fmt::format("NeXus's {}{}{}", offset.name,
                                             offset.name.empty() || factor.name.empty() ? "" : " with ", factor.name);
  if (has_arrays)
    return conventions.cannot_apply(convention,
                                    "it is an array and not one number, so it needs a formula step of your own");
  if (conventions.asks_for(convention)) conventions.calibrate(fmt::format("(x + {}) * {}", offset.value, factor.value));
}

}  // namespace

void read_conventions(hid_t file, const Dataset& dataset, const Conventions& conventions) {
  read_cf(attributes_on(dataset.handle), conventions);
  if (conventions.decoding() != Decoding::none) read_nexus_scaling(file, dataset, conventions);
}

}  // namespace slabflow::hdf5
