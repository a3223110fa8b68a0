// Thin ownership of HDF5's identifiers, and its errors as exceptions.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/box.hpp"

namespace slabflow::hdf5 {

/// The library is not thread-safe: hold this around every call. It also silences the library's own printing.
std::unique_lock<std::recursive_mutex> lock();

/// Throws `context`, followed by the cause on the library's error stack.
[[noreturn]] void throw_error(const std::string& context);

template <class Status>
Status check(Status status, const std::string& context) {
  if (status < 0) throw_error(context);
  return status;
}

class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, const std::string& context) : id_(check(id, context)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it stands in for the identifier
  /// Unlike the destructor, it reports a failure to write.
  void close(const std::string& context);

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// The type in memory, and in the files that slabflow writes. bool is h5py's enumeration.
Handle type_of(DType dtype);
/// A compound of two parts with these names.
Handle pair_type_of(hid_t part, const char* real_name, const char* imag_name);

/// H5Dread_chunk, in any version of the library. `to` has the size of the stored chunk.
herr_t read_stored_chunk(hid_t dataset, const Coords& origin, std::span<std::byte> to, uint32_t& skipped_filters);

Handle space_of(const Coords& shape);
std::vector<hsize_t> sizes_of(const Coords& coords);

}  // namespace slabflow::hdf5
