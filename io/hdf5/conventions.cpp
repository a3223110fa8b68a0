#include "io/hdf5/conventions.hpp"

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"

namespace slabflow::hdf5 {
namespace {

using Numbers = std::vector<HostArray>;

/// Writers store numbers as text too, and then set several apart by commas or blanks.
std::optional<Numbers> numbers_in_text(hid_t dataset, const char* name) {
  Numbers numbers;
  for (std::string text : read_texts(dataset, name)) {
    std::ranges::replace_if(
        text, [](char c) { return c == ',' || c == '[' || c == ']'; }, ' ');
    for (const std::string& word : split(text, ' ')) {
      const std::optional<HostArray> number = parse_stated_number(word);
      if (!number && !word.empty()) return std::nullopt;
      if (number) numbers.push_back(*number);
    }
  }
  return numbers;
}

/// The numbers of an attribute in either type. There must be `count` of them, unless that is 0.
Numbers stated(hid_t dataset, const char* name, size_t count, const Conventions& conventions) {
  Numbers numbers = read_numbers(dataset, name);
  if (numbers.empty()) {
    const std::optional<Numbers> in_text = numbers_in_text(dataset, name);
    if (!in_text)
      conventions.ignore(name, fmt::format("'{}' is not a number", excerpt(read_texts(dataset, name).at(0))));
    numbers = in_text.value_or(Numbers{});
  }
  if (count == 0 && numbers.size() == 2) {
    const std::string text = read_text(dataset, name).value_or("");
    if (!text.empty() && text.find_first_of(" .[") == std::string::npos && text.find(",-") == std::string::npos) {
      conventions.ignore(name, fmt::format("'{}' could be one number or two", excerpt(text)));
      return {};
    }
  }
  if (numbers.empty() || count == 0 || numbers.size() == count) return numbers;
  conventions.ignore(name, fmt::format("it has {} and not {}", counted(std::ssize(numbers), "number"), count));
  return {};
}

/// Of several numbers, the first counts.
std::optional<HostArray> first_stated(hid_t dataset, const char* name, const Conventions& conventions) {
  const Numbers numbers = read_numbers(dataset, name);
  if (numbers.size() > 1) conventions.ignore(fmt::format("all of {} but the first number", name), "CF allows only one");
  const Numbers found = numbers.empty() ? stated(dataset, name, 1, conventions) : numbers;
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::optional<bool> stated_unsigned(hid_t dataset) {
  if (const Numbers flag = read_numbers(dataset, "_Unsigned"); flag.size() == 1) return flag[0].get<double>() != 0;
  const std::string word = lower_case(trimmed(read_text(dataset, "_Unsigned").value_or("")));
  if (word == "true" || word == "1") return true;
  return word == "false" || word == "0" ? std::optional(false) : std::nullopt;
}

void read_packing(hid_t dataset, const Conventions& conventions) {
  Packing& packing = conventions.packing();
  packing.scale = first_stated(dataset, "scale_factor", conventions);
  packing.offset = first_stated(dataset, "add_offset", conventions);
  for (const char* name : {"_FillValue", "missing_value"})
    std::ranges::copy(stated(dataset, name, 0, conventions), std::back_inserter(packing.missing));
  packing.is_unsigned = stated_unsigned(dataset);
  for (const char* name : {"scale_factor", "add_offset", "_FillValue", "missing_value"}) {
    if (!numbers_in_text(dataset, name).value_or(Numbers{}).empty()) conventions.info().is_corrected = true;
  }
}

void read_valid_range(hid_t dataset, const Conventions& conventions) {
  Packing& packing = conventions.packing();
  std::array<std::optional<HostArray>, 2> ends;
  std::vector<std::string> names;
  if (const Numbers range = stated(dataset, "valid_range", 2, conventions); !range.empty()) {
    ends = {range[0], range[1]};
    names = {"valid_range"};
  }
  for (size_t end = 0; end < ends.size(); ++end) {
    const char* name = end == 0 ? "valid_min" : "valid_max";
    const Numbers bound = ends.at(end) ? Numbers{} : stated(dataset, name, 1, conventions);
    if (bound.empty()) continue;
    ends.at(end) = bound[0];
    names.emplace_back(name);
  }
  if (names.empty()) return;
  // Reanalyses give the range of packed integers in physical units, which its real type shows.
  const DType stored = conventions.info().dtype;
  const auto is_real_number = [](const std::optional<HostArray>& end) { return end && is_real(end->dtype()); };
  const bool scaled =
      (packing.scale || packing.offset) && !is_real(stored) && std::ranges::any_of(ends, is_real_number);
  for (std::optional<HostArray>& end : ends) {
    if (end && !scaled) end = packing.as_read(*end, stored);
  }
  const std::string convention = fmt::to_string(fmt::join(names, " with "));
  if (ends[0] && ends[1] && ends[0]->exact() > ends[1]->exact())
    return conventions.ignore(convention,
                              fmt::format("its ends, {} and {}, are reversed", ends[0]->text(), ends[1]->text()));
  if (!conventions.asks_for(convention)) return;
  packing.valid_min = ends[0];
  packing.valid_max = ends[1];
  packing.range_is_scaled = scaled;
}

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
  const Numbers own = numbers.empty() ? numbers_in_text(dataset.handle, name).value_or(Numbers{}) : numbers;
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
  if (has_arrays) return conventions.cannot_apply(convention, "it is an array, which a formula step can apply");
  if (conventions.asks_for(convention)) conventions.calibrate(fmt::format("(x + {}) * {}", offset.value, factor.value));
}

}  // namespace

void read_conventions(hid_t file, const Dataset& dataset, const Conventions& conventions) {
  if (conventions.decoding() == Decoding::none) return;
  read_packing(dataset.handle, conventions);
  read_valid_range(dataset.handle, conventions);
  read_nexus_scaling(file, dataset, conventions);
}

}  // namespace slabflow::hdf5
