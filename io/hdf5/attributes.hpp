// Reads and writes small values. The caller holds the lock.
#pragma once

#include <optional>

#include "core/base/host_array.hpp"
#include "io/hdf5/handle.hpp"
#include "io/read/cf.hpp"

namespace slabflow::hdf5 {

/// The element type that a stored one is read as; nothing if it is not a number.
std::optional<DType> element_type(hid_t type);
/// Like element_type(), but it also accepts the complex types that an array may have.
std::optional<DType> array_type(hid_t type);
/// What the library must convert a stored type to, so that it is read as `dtype`. It matches parts by their names.
Handle memory_type(hid_t stored, DType dtype);

/// Says for a message what a type that is not a number holds, such as `strings`.
std::string describe_type(hid_t type);

/// Reads each element of an attribute as a scalar. There are none if it is absent or holds no numbers.
std::vector<HostArray> read_numbers(hid_t object, const char* name);
/// Reads the texts of an attribute. There are none if it is absent or holds no text.
std::vector<std::string> read_texts(hid_t object, const char* name);
/// Reads an attribute that holds exactly one text, and gives nothing for any other.
std::optional<std::string> read_text(hid_t object, const char* name);

/// Gives the attributes of an object, which must stay open while they are used.
inline Attributes attributes_on(hid_t object) {
  return {[=](const char* name) { return read_numbers(object, name); },
          [=](const char* name) { return read_texts(object, name); }};
}

/// Writes text of a fixed length, which is the only kind that VTK and the older interfaces of netCDF read.
void write_characters(hid_t object, const std::string& name, const std::string& text);
void write_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts);
void write_attribute(hid_t object, const std::string& name, const HostArray& value);
void write_attribute(hid_t object, const std::string& name, const std::string& text);

std::vector<std::string> attribute_names(hid_t object, const std::string& context);

/// The type of UTF-8 text of any length.
Handle text_type();

}  // namespace slabflow::hdf5
