#include "io/read/cf.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/read/decoded_source.hpp"

namespace slabflow {
namespace {

using Numbers = std::vector<HostArray>;

/// Reads the numbers of an attribute, which may be stored as text. There must be `count` of them, unless that is 0.
Numbers stated(const Attributes& attributes, const char* name, size_t count, const Conventions& conventions) {
  Numbers numbers = attributes.numbers(name);
  if (numbers.empty()) {
    const std::optional<Numbers> in_text = numbers_in_text(attributes, name);
    if (!in_text) conventions.ignore(name, fmt::format("'{}' is not a number", excerpt(attributes.texts(name).at(0))));
    numbers = in_text.value_or(Numbers{});
  }
  if (count == 0 && numbers.size() == 2) {
    const std::string text = attributes.text(name);
    if (!text.empty() && text.find_first_of(" .[") == std::string::npos && text.find(",-") == std::string::npos) {
      conventions.ignore(name, fmt::format("'{}' could be one number or two", excerpt(text)));
      return {};
    }
  }
  if (numbers.empty() || count == 0 || numbers.size() == count) return numbers;
  conventions.ignore(name, fmt::format("it has {} and not {}", counted(std::ssize(numbers), "number"), count));
  return {};
}

/// Reads the number in an attribute. If there are several, the first counts.
std::optional<HostArray> first_stated(const Attributes& attributes, const char* name, const Conventions& conventions) {
  const Numbers numbers = attributes.numbers(name);
  if (numbers.size() > 1)
    conventions.ignore(fmt::format("all of {} but the first number", name), "the CF conventions allow only one");
  const Numbers found = numbers.empty() ? stated(attributes, name, 1, conventions) : numbers;
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::optional<bool> stated_unsigned(const Attributes& attributes) {
  if (const Numbers flag = attributes.numbers("_Unsigned"); flag.size() == 1) return flag[0].get<double>() != 0;
  const std::string word = lower_case(trimmed(attributes.text("_Unsigned")));
  if (word == "true" || word == "1") return true;
  return word == "false" || word == "0" ? std::optional(false) : std::nullopt;
}

void read_packing(const Attributes& attributes, const Conventions& conventions) {
  Packing& packing = conventions.packing();
  packing.scale = first_stated(attributes, "scale_factor", conventions);
  packing.offset = first_stated(attributes, "add_offset", conventions);
  for (const char* name : {"_FillValue", "missing_value"})
    std::ranges::copy(stated(attributes, name, 0, conventions), std::back_inserter(packing.missing));
  packing.is_unsigned = stated_unsigned(attributes);
  for (const char* name : {"scale_factor", "add_offset", "_FillValue", "missing_value"}) {
    if (!numbers_in_text(attributes, name).value_or(Numbers{}).empty()) conventions.info().differs_from_0_1_0 = true;
  }
}

void read_valid_range(const Attributes& attributes, const Conventions& conventions) {
  Packing& packing = conventions.packing();
  std::array<std::optional<HostArray>, 2> ends;
  std::vector<std::string> names;
  if (const Numbers range = stated(attributes, "valid_range", 2, conventions); !range.empty()) {
    ends = {range[0], range[1]};
    names = {"valid_range"};
  }
  for (size_t end = 0; end < ends.size(); ++end) {
    const char* name = end == 0 ? "valid_min" : "valid_max";
    const Numbers bound = ends.at(end) ? Numbers{} : stated(attributes, name, 1, conventions);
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

}  // namespace

std::optional<Numbers> numbers_in_text(const Attributes& attributes, const char* name) {
  Numbers numbers;
  for (std::string text : attributes.texts(name)) {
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

void read_cf(const Attributes& attributes, const Conventions& conventions) {
  Annotation& annotation = conventions.info().annotation;
  annotation.units = trimmed(attributes.text("units"));
  annotation.long_name = attributes.text("long_name");
  annotation.calendar = attributes.text("calendar");
  if (conventions.decoding() != Decoding::none) {
    read_packing(attributes, conventions);
    read_valid_range(attributes, conventions);
  } else if (!attributes.numbers("scale_factor").empty() || !attributes.numbers("add_offset").empty()) {
    // The units are those of the unpacked values.
    annotation.units.clear();
  }
}

HostArray netcdf_default_fill(DType dtype) {
  if (is_real(dtype)) return HostArray::scalar(9.9692099683868690e+36).converted(dtype);
  if (dtype == SLABFLOW_INT64) return HostArray::scalar(lowest<int64_t> + 2);
  if (dtype == SLABFLOW_UINT64) return HostArray::scalar(highest<uint64_t> - 1);
  const Index values = Index{1} << (8 * bytes_of(dtype));
  return HostArray::scalar(dtype >= SLABFLOW_UINT8 ? values - 1 : 1 - values / 2).converted(dtype);
}

void assume_netcdf_fill(const Conventions& conventions) {
  const DType dtype = conventions.info().dtype;
  // A missing value would turn plain integers into reals. Bytes use all their values, so netCDF reserves none of them.
  Packing& packing = conventions.packing();
  const bool gives_reals = is_real(dtype) || packing.scale || packing.offset || !packing.missing.empty();
  const bool is_reserved = bytes_of(dtype) > 1 && packing.type_read(dtype) == dtype;
  if (is_reserved && (gives_reals || conventions.decoding() == Decoding::all))
    packing.default_fill = netcdf_default_fill(dtype);
}

Axis axis_of(std::string name, const std::shared_ptr<Source>& source, const Attributes& attributes) {
  Axis axis{std::move(name)};
  const SourceInfo& info = source->info();
  if (info.shape.size() != 1 || info.shape[0] > most_coordinates || is_complex(info.dtype)) return axis;
  const bool is_packed = info.packing.scale || info.packing.offset;
  HostArray values(is_packed ? SLABFLOW_FLOAT64 : info.packing.type_read(info.dtype), info.shape);
  if (info.shape[0] > 0)
    (is_packed ? decoded(source, {}, values.dtype()) : source)->read(Region::of(Box::whole(info.shape)), values.data());
  axis.listed = std::make_shared<HostArray>(std::move(values));
  axis.unit = info.annotation.units;
  for (const char* attribute : {"calendar", "long_name", "standard_name", "axis", "positive"}) {
    if (std::string text = attributes.text(attribute); !text.empty()) axis.attributes[attribute] = std::move(text);
  }
  return axis;
}

}  // namespace slabflow
