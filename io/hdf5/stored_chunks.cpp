#include "io/hdf5/stored_chunks.hpp"

#include "io/hdf5/driver.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr hsize_t least_large_chunk = 16 << 10;
constexpr Index reads_before_reopening = 4;

}  // namespace

void StoredChunks::reopen_through_driver() const {
  const std::string& context = dataset_.context;
  try {
    reopened_file_ = {H5Fopen(dataset_.holder.c_str(), H5F_ACC_RDONLY, driver_access()), context};
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t object{};
    check(H5Oget_info3(dataset_.handle, &object, H5O_INFO_BASIC), context);
    reopened_ = {H5Oopen_by_token(reopened_file_, object.token), context};
#else
    H5O_info_t object{};
    check(H5Oget_info2(dataset_.handle, &object, H5O_INFO_BASIC), context);
    reopened_ = {H5Oopen_by_addr(reopened_file_, object.addr), context};
#endif
  } catch (const std::runtime_error&) {
    // The library goes on reading.
  }
}

std::optional<uint32_t> StoredChunks::read(const Coords& origin, Buffer& to) const {
  const std::vector<hsize_t> offset = sizes_of(origin);
  auto held = lock();
  const auto dataset = [&]() -> hid_t { return reopened_ >= 0 ? reopened_ : dataset_.handle; };
  hsize_t size = 0;
  if (H5Dget_chunk_storage_size(dataset(), offset.data(), &size) < 0 || size == 0) return std::nullopt;
  uint32_t skipped = 0;
  to.resize(static_cast<Index>(size));
  DriverFile* open = reopened_ >= 0 ? &driver_of(reopened_file_, dataset_.context) : nullptr;
  if (open != nullptr) open->deferred = {to.data(), size};
  const herr_t status = read_stored_chunk(dataset(), origin, {to.data(), size}, skipped);
  if (open != nullptr) open->deferred = {};
  const std::optional<Index> place = open != nullptr ? std::exchange(open->deferred_from, {}) : std::nullopt;
  check(status, dataset_.context);
  if (size >= least_large_chunk && ++large_reads_ == reads_before_reopening) reopen_through_driver();
  held.unlock();
  if (place) open->file.read(to.data(), to.size(), *place);
  return skipped;
}

}  // namespace slabflow::hdf5
