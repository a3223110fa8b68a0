#include <fcntl.h>

#include <bit>

#include "core/base/text.hpp"
#include "io/netcdf3/header.hpp"
#include "io/netcdf3/netcdf3.hpp"
#include "io/read/cf.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::netcdf3 {
namespace {

Attributes attributes_of(const Variable& variable) {
  const auto named = [&variable](const char* name) {
    return variable.attributes.contains(name) ? variable.attributes.at(name) : Attribute{};
  };
  return {[=](const char* name) { return named(name).numbers; }, [=](const char* name) { return named(name).texts; }};
}

bool is_coordinate(const Variable& variable) {
  return variable.dtype && variable.dimensions == std::vector{variable.name};
}

class Contents {
 public:
  explicit Contents(const std::string& name)
      : name_(name), file_(name, O_RDONLY), header_(at_location({name}, [&] { return parse_header(file_); })) {}

  const std::vector<Variable>& variables() const { return header_.variables; }

  const Variable& chosen(const std::string& dataset) const {
    std::vector<std::string> names;
    std::vector<std::string> fields;
    for (const Variable& variable : variables()) {
      names.push_back("/" + variable.name);
      if (variable.dtype && !variable.shape.empty() && !is_coordinate(variable)) fields.push_back(names.back());
    }
    const std::string wanted =
        dataset.empty() ? only_array(name_, fields.empty() ? names : fields) : (dataset[0] == '/' ? "" : "/") + dataset;
    return variables()[at_location({name_}, [&] { return position_among(names, wanted, "variable"); })];
  }

  std::shared_ptr<Source> open(const Variable& variable, Decoding decoding, bool wants_axes) const {
    const std::string place = name_ + ":/" + variable.name;
    if (!variable.dtype) refuse({}, "{} holds text, not numbers", place);
    SourceInfo info;
    info.dtype = *variable.dtype;
    info.shape = at_location({place}, [&] { return checked_shape(variable.shape); });
    info.dataset = "/" + variable.name;
    info.files = {name_};
    const Conventions conventions(decoding, place, info);
    read_cf(attributes_of(variable), conventions);
    if (decoding != Decoding::none && !variable.attributes.contains("_FillValue")) assume_netcdf_fill(conventions);
    for (const std::string& dimension : wants_axes ? variable.dimensions : std::vector<std::string>{}) {
      const auto own = std::ranges::find(variables(), dimension, &Variable::name);
      const bool has_coordinates = own != variables().end() && is_coordinate(*own);
      info.annotation.axes.push_back(
          has_coordinates ? axis_of(dimension, open(*own, Decoding::cf, false), attributes_of(*own)) : Axis{dimension});
    }
    info.annotation.is_coordinate = wants_axes && is_coordinate(variable);

    const Index records = variable.has_records ? variable.shape[0] : 1;
    if (records > 1 + file_.size() / std::max<Index>(header_.record_bytes, 1))
      refuse({}, "{} is cut short: it ends at byte {}, before its {} records do", name_, file_.size(), records);
    std::vector<Index> offsets(records);
    for (Index record = 0; record < records; ++record)
      offsets[record] = variable.offset + record * header_.record_bytes;
    const StoredType type{info.dtype, std::endian::native != std::endian::big};
    return std::make_shared<PlainSource>(std::move(info), name_, type, std::move(offsets),
                                         variable.has_records ? 1 : 0);
  }

 private:
  std::string name_;
  File file_;
  Header header_;
};

}  // namespace

std::shared_ptr<Source> open(const Opening& opening) {
  const Contents contents(opening.file);
  return contents.open(contents.chosen(opening.dataset), opening.decoding, opening.wants_axes);
}

std::vector<Listing> list(const Opening& opening) {
  const Contents contents(opening.file);
  std::vector<Listing> listings;
  for (const Variable& variable : contents.variables()) {
    try {
      listings.push_back(Listing::of(contents.open(variable, opening.decoding, true)->info()));
    } catch (const std::runtime_error& error) {
      listings.push_back(
          {.dataset = "/" + variable.name, .shape = variable.shape, .type = "", .problem = error.what()});
    }
  }
  return listings;
}

}  // namespace slabflow::netcdf3
