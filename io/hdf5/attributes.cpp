#include "io/hdf5/attributes.hpp"

namespace slabflow::hdf5 {
namespace {

bool has_members(hid_t type, std::initializer_list<const char*> names) {
  return H5Tget_nmembers(type) == static_cast<int>(names.size()) &&
         std::ranges::all_of(names, [&](const char* name) { return H5Tget_member_index(type, name) >= 0; });
}

/// For a pair of parts as h5py or MATLAB names them, the type that reads it as a complex element.
std::optional<Handle> native_complex_type(hid_t type) {
  for (const auto& [real, imag] : {std::pair{"r", "i"}, {"real", "imag"}}) {
    if (H5Tget_class(type) != H5T_COMPOUND || !has_members(type, {real, imag})) continue;
    const Handle first(H5Tget_member_type(type, 0), "cannot read a type");
    const Handle second(H5Tget_member_type(type, 1), "cannot read a type");
    if (const std::optional<DType> part = element_type(first); part && H5Tequal(first, second) > 0)
      return pair_type_of(type_of(real_type_of(*part)), real, imag);
  }
  return std::nullopt;
}

void write_raw(hid_t object, const std::string& name, hid_t type, const Coords& shape, const void* data) {
  const std::string context = "cannot write the attribute " + name;
  const Handle attribute(H5Acreate2(object, name.c_str(), type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT), context);
  if (shape.product() > 0) check(H5Awrite(attribute, type, data), context);
}

}  // namespace

std::optional<DType> element_type(hid_t type) {
  const size_t size = H5Tget_size(type);
  const H5T_class_t family = H5Tget_class(type);
  if (family == H5T_FLOAT) return size <= sizeof(float) ? SLABFLOW_FLOAT32 : SLABFLOW_FLOAT64;
  if (family == H5T_ENUM && has_members(type, {"FALSE", "TRUE"})) return SLABFLOW_BOOL;
  if (family == H5T_ENUM) return element_type(Handle(H5Tget_super(type), "cannot read a type"));
  if (family != H5T_INTEGER || size > sizeof(Index)) return std::nullopt;
  const int step = size == 1 ? 0 : (size == 2 ? 1 : (size <= 4 ? 2 : 3));
  return static_cast<DType>((H5Tget_sign(type) == H5T_SGN_NONE ? SLABFLOW_UINT8 : SLABFLOW_INT8) + step);
}

Handle memory_type(hid_t stored, DType dtype) {
  return is_complex(dtype) ? std::move(*native_complex_type(stored)) : type_of(dtype);
}

std::optional<DType> array_type(hid_t type) {
  const std::optional<Handle> pair = native_complex_type(type);
  if (!pair) return element_type(type);
  return H5Tget_size(*pair) == 2 * sizeof(float) ? SLABFLOW_COMPLEX64 : SLABFLOW_COMPLEX128;
}

std::string describe_type(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_COMPOUND: return "compound records";
    case H5T_STRING: return "strings";
    case H5T_INTEGER: return "integers of more than 64 bits";
    case H5T_BITFIELD: return "bit fields";
    case H5T_OPAQUE: return "opaque bytes";
    case H5T_REFERENCE: return "references";
    case H5T_VLEN: return "lists of varying length";
    case H5T_ARRAY: return "arrays as elements";
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX: return "the complex type of HDF5 2";
#endif
    default: return "values of an unknown kind";
  }
}

std::vector<HostArray> read_numbers(hid_t object, const char* name) {
  if (H5Aexists(object, name) <= 0) return {};
  const std::string context = std::string("cannot read the attribute ") + name;
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), context);
  const std::optional<DType> dtype = element_type(Handle(H5Aget_type(attribute), context));
  if (!dtype) return {};
  HostArray all(*dtype, {check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), context)), context)});
  if (all.shape()[0] > 0) check(H5Aread(attribute, type_of(*dtype), all.data()), context);
  std::vector<HostArray> numbers(all.shape()[0], HostArray(*dtype, {}));
  for (Index i = 0; i < all.shape()[0]; ++i)
    std::memcpy(numbers[i].data(), all.data() + i * bytes_of(*dtype), bytes_of(*dtype));
  return numbers;
}

std::vector<std::string> read_texts(hid_t object, const char* name) {
  if (H5Aexists(object, name) <= 0) return {};
  const std::string context = std::string("cannot read the attribute ") + name;
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), context);
  const Handle type(H5Aget_type(attribute), context);
  const Index count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), context));
  if (H5Tget_class(type) != H5T_STRING || count <= 0) return {};
  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> raw(count);
    check(H5Aread(attribute, type, static_cast<void*>(raw.data())), context);
    for (char* text : raw) {
      texts.emplace_back(text == nullptr ? "" : text);
      H5free_memory(text);
    }
    return texts;
  }
  const size_t width = H5Tget_size(type);
  std::string padded(count * width, '\0');
  check(H5Aread(attribute, type, padded.data()), context);
  for (size_t at = 0; at < padded.size(); at += width) texts.emplace_back(&padded[at], strnlen(&padded[at], width));
  return texts;
}

std::optional<std::string> read_text(hid_t object, const char* name) {
  const std::vector<std::string> texts = read_texts(object, name);
  return texts.size() == 1 ? std::optional(texts[0]) : std::nullopt;
}

std::vector<std::string> attribute_names(hid_t object, const std::string& context) {
  std::vector<std::string> names;
  const auto collect = [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* all) noexcept {
    static_cast<std::vector<std::string>*>(all)->emplace_back(name);
    return 0;
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names), context);
  return names;
}

Handle text_type() {
  const std::string context = "cannot make a text type";
  Handle type(H5Tcopy(H5T_C_S1), context);
  check(H5Tset_size(type, H5T_VARIABLE), context);
  check(H5Tset_cset(type, H5T_CSET_UTF8), context);
  return type;
}

void write_characters(hid_t object, const std::string& name, const std::string& text) {
  const std::string context = "cannot write the attribute " + name;
  const Handle type(H5Tcopy(H5T_C_S1), context);
  check(H5Tset_size(type, std::max<size_t>(text.size(), 1)), context);
  check(H5Tset_strpad(type, H5T_STR_NULLPAD), context);
  write_raw(object, name, type, {}, text.c_str());
}

void write_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts) {
  std::vector<const char*> characters;
  for (const std::string& text : texts) characters.push_back(text.c_str());
  write_raw(object, name, text_type(), {std::ssize(texts)}, static_cast<const void*>(characters.data()));
}

void write_attribute(hid_t object, const std::string& name, const HostArray& value) {
  write_raw(object, name, type_of(value.dtype()), value.shape(), value.data());
}

void write_attribute(hid_t object, const std::string& name, const std::string& text) {
  const char* characters = text.c_str();
  write_raw(object, name, text_type(), {}, static_cast<const void*>(&characters));
}

}  // namespace slabflow::hdf5
