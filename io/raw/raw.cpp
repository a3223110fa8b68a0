#include "io/raw/raw.hpp"

#include "core/base/text.hpp"
#include "core/job/tree.hpp"
#include "io/npy/header.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::raw {

namespace {

StoredType read_type(const Tree& tree) {
  const std::string& text = tree.as_text("a NumPy type in quotes, such as \">u2\"");
  if (text == "float16") return npy::type_of("f2");
  for (int number = 0; number < dtype_count; ++number) {
    if (const auto dtype = static_cast<DType>(number); text == name_of(dtype)) return {dtype};
  }
  try {
    return npy::type_of(text);
  } catch (const UserError&) {
    refuse(tree.where, R"('raw' must be a plain NumPy type such as ">u2", "<f4" or uint8, not '{}')", excerpt(text));
  }
}

}  // namespace

FormatSchema input_options() {
  return {{.name = "raw", .kind = SLABFLOW_OPTION_TEXT},
          {.name = "shape", .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_LIST, .minimum = 0},
          {.name = "offset", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 0}};
}

std::shared_ptr<Source> open(const Opening& opening) {
  const FormatOptions& options = opening.options;
  const StoredType type = read_type(*options.at("raw").tree);
  if (!options.contains("shape")) refuse(options.at("raw").where, "raw data has no header, so the input needs 'shape'");
  if (!opening.dataset.empty())
    refuse({opening.file},
           "the file is read as raw data, which has no datasets, so there is no '{}' in it; give only the file's name",
           opening.dataset);
  const FormatValue& lengths = options.at("shape");
  SourceInfo info;
  info.shape = at_location(
      lengths.where, [&] { return checked_shape(std::vector<Index>(lengths.numbers.begin(), lengths.numbers.end())); });
  info.files = {opening.file};
  const auto offset = static_cast<Index>(options.number("offset", 0));
  const Index expected = offset + info.shape.product() * type.bytes();
  if (const auto size = static_cast<Index>(std::filesystem::file_size(opening.file)); size != expected) {
    refuse(
        {},
        "{} has {} bytes, but {} elements of {} after an offset of {} make {} bytes; check 'shape', 'raw' and 'offset'",
        opening.file, size, describe(info.shape), counted(type.bytes(), "byte"), offset, expected);
  }
  return std::make_shared<PlainSource>(std::move(info), opening.file, type, std::vector{offset});
}

}  // namespace slabflow::raw
