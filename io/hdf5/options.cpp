#include "io/hdf5/options.hpp"

#include "core/base/text.hpp"
#include "core/job/tree.hpp"
#include "io/shared_file.hpp"

namespace slabflow::hdf5 {

namespace {

constexpr int default_gzip_level = 2;
constexpr int default_zstd_level = 3;

std::vector<CopiedObject> read_copies(const Tree& tree) {
  std::vector<const Tree*> items = tree.as_list();
  if (tree.is_map()) items.clear();
  for (size_t i = 0; tree.is_map() && i < tree.items.size(); ++i) items.push_back(&tree.items[i]);
  std::vector<CopiedObject> copies;
  for (const Tree* item : items) {
    const InputAddress from = split_address(item->as_text("FILE:/PATH"));
    if (from.dataset.empty()) refuse(item->where, "name what to copy from {0}, as in {0}:/exchange/theta", from.file);
    const std::string& to = tree.is_map() ? item->key : from.dataset;
    copies.push_back({from, to.starts_with('/') ? to : "/" + to});
  }
  return copies;
}

/// Numbers stay numbers unless they are in quotes.
std::variant<std::string, HostArray> read_attribute(const Tree& tree) {
  if (tree.is_text() && tree.is_list()) return tree.text;
  std::vector<HostArray> numbers;
  for (const Tree* item : tree.as_list()) {
    const std::optional<HostArray> number = parse_number(item->as_text("text, a number or a list of numbers"));
    if (!tree.is_list() && (!number || tree.quoted)) return tree.text;
    if (!number) refuse(item->where, "a list in an attribute holds numbers, not '{}'", item->text);
    numbers.push_back(*number);
  }
  if (!tree.is_list()) return numbers[0];
  const bool whole = std::ranges::count(numbers, SLABFLOW_INT64, &HostArray::dtype) == std::ssize(numbers);
  HostArray list(whole ? SLABFLOW_INT64 : SLABFLOW_FLOAT64, {std::ssize(numbers)});
  for (size_t i = 0; i < numbers.size(); ++i) list.words()[i] = numbers[i].converted(list.dtype()).words()[0];
  return list;
}

std::vector<SavedAttribute> read_attributes(const Tree& objects) {
  std::vector<SavedAttribute> attributes;
  for (const Tree& object : objects.as_map("the attributes of each array")) {
    if (!object.is_map())
      refuse(object.where, "attributes stand under the array that they belong to, as in smooth: {{units: K}}");
    for (const Tree& attribute : object.items) {
      object.refuse_if_cut(attribute);
      attributes.push_back(
          {object.key.starts_with('/') ? object.key : path_of(object.key), attribute.key, read_attribute(attribute)});
    }
  }
  return attributes;
}

}  // namespace

FormatSchema storage_options() {
  return {{.name = "compression", .kind = SLABFLOW_OPTION_CHOICE, .choices = "none gzip zstd"},
          {.name = "level", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 1},
          {.name = "chunks", .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_LIST, .minimum = 1},
          SharedFile::write_option};
}

FormatSchema output_options() {
  FormatSchema schema = storage_options();
  for (const char* name : {"copy", "attributes"}) schema.push_back({.name = name, .kind = SLABFLOW_OPTION_TEXT});
  return schema;
}

Compression compression_of(const OutputSpec& output) {
  const auto method = static_cast<Compression::Method>(output.options.number("compression", Compression::none));
  const FormatValue* level = output.options.given("level");
  if (level == nullptr) return {method, std::array{0, default_gzip_level, default_zstd_level}.at(method)};
  if (method == Compression::none) refuse(level->tree->key_where, "'level' needs 'compression: gzip' or zstd");
  const int highest_level = method == Compression::gzip ? 9 : 22;
  if (level->numbers[0] > highest_level)
    refuse(level->where, "'level' must be at most {}, not {}", highest_level, level->numbers[0]);
  return {method, static_cast<int>(level->numbers[0])};
}

Coords chunks_of(const OutputSpec& output) {
  const FormatValue* chunks = output.options.given("chunks");
  if (chunks == nullptr) return {};
  if (chunks->numbers.size() > max_axes)
    refuse(chunks->where, "'chunks' has {} axes; the most is {}", chunks->numbers.size(), max_axes);
  return Coords(std::vector<Index>(chunks->numbers.begin(), chunks->numbers.end()));
}

std::vector<CopiedObject> copies_of(const OutputSpec& output) {
  const FormatValue* copy = output.options.given("copy");
  return copy == nullptr ? std::vector<CopiedObject>{} : read_copies(*copy->tree);
}

std::vector<SavedAttribute> attributes_of(const OutputSpec& output) {
  const FormatValue* objects = output.options.given("attributes");
  return objects == nullptr ? std::vector<SavedAttribute>{} : read_attributes(*objects->tree);
}

}  // namespace slabflow::hdf5
