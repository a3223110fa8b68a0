#include "io/hdf5/options.hpp"

#include "core/base/text.hpp"
#include "core/job/tree.hpp"
#include "io/shared_file.hpp"

namespace slabflow::hdf5 {

namespace {

std::vector<CopiedObject> read_copies(const Tree& tree) {
  std::vector<const Tree*> items = tree.as_list();
  if (tree.is_map()) items.clear();
  for (size_t i = 0; tree.is_map() && i < tree.items.size(); ++i) items.push_back(&tree.items[i]);
  std::vector<CopiedObject> copies;
  for (const Tree* item : items) {
    const InputAddress from = split_address(item->as_text("FILE:/PATH"));
    if (from.dataset.empty())
      refuse(item->where, "'copy' must name a dataset or group inside {0}, as in {0}:/exchange/theta", from.file);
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
    if (!number) refuse(item->where, "a list in an attribute may hold only numbers, not '{}'", item->text);
    numbers.push_back(*number);
  }
  if (!tree.is_list()) return numbers[0];
  const bool whole = std::ranges::count(numbers, SLABFLOW_INT64, &HostArray::dtype) == std::ssize(numbers);
  HostArray list(whole ? SLABFLOW_INT64 : SLABFLOW_FLOAT64, {std::ssize(numbers)});
  for (size_t i = 0; i < numbers.size(); ++i) list.words()[i] = numbers[i].converted(list.dtype()).words()[0];
  return list;
}

std::vector<SavedAttribute> read_attributes(const Tree& objects, const std::vector<SavedArray>& arrays) {
  const auto path_for = [&](const std::string& key) {
    const auto saved = std::ranges::find(arrays, key, &SavedArray::name);
    return saved != arrays.end() ? saved->stored_path() : (key.starts_with('/') ? key : path_of(key));
  };
  std::vector<SavedAttribute> attributes;
  for (const Tree& object : objects.as_map("the attributes of each array")) {
    if (!object.is_map())
      refuse(object.where,
             "write attributes under the name of the array that they belong to, as in attributes: {{smooth: {{units: "
             "K}}}}");
    for (const Tree& attribute : object.items) {
      object.refuse_if_cut(attribute);
      attributes.push_back({path_for(object.key), attribute.key, read_attribute(attribute)});
    }
  }
  return attributes;
}

}  // namespace

FormatSchema storage_options() {
  FormatSchema schema = compression_options();
  schema.push_back(SharedFile::write_option);
  return schema;
}

FormatSchema output_options() {
  FormatSchema schema = storage_options();
  for (const char* name : {"copy", "attributes"}) schema.push_back({.name = name, .kind = SLABFLOW_OPTION_TEXT});
  return schema;
}

std::vector<CopiedObject> copies_of(const OutputSpec& output) {
  const FormatValue* copy = output.options.given("copy");
  return copy == nullptr ? std::vector<CopiedObject>{} : read_copies(*copy->tree);
}

std::vector<SavedAttribute> attributes_of(const OutputSpec& output) {
  const FormatValue* objects = output.options.given("attributes");
  return objects == nullptr ? std::vector<SavedAttribute>{} : read_attributes(*objects->tree, output.arrays);
}

}  // namespace slabflow::hdf5
