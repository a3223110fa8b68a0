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
