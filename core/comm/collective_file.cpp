#include "core/comm/collective_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/base/error.hpp"

namespace slabflow {
namespace {

#ifdef OPEN_MPI
constexpr bool hides_failed_writes = true;
#else
constexpr bool hides_failed_writes = false;
#endif

size_t digest_of(const std::vector<CollectiveFile::Run>& runs) {
  size_t digest = 0;
  for (const CollectiveFile::Run& run : runs)
    digest = 31 * digest + std::hash<std::string_view>{}({reinterpret_cast<char*>(run.bytes.data()), run.bytes.size()});
  return digest;
}

/// Stretches of bytes as one MPI type.
class Stretches {
 public:
  Stretches(const std::vector<int>& lengths, const std::vector<MPI_Aint>& starts) {
    MPI_Type_create_hindexed(static_cast<int>(lengths.size()), lengths.data(), starts.data(), MPI_BYTE, &type_);
    MPI_Type_commit(&type_);
  }
  Stretches(const Stretches&) = delete;
  Stretches& operator=(const Stretches&) = delete;
  ~Stretches() { MPI_Type_free(&type_); }
  MPI_Datatype type() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

/// By default one rank of a node, or of all, would write for the others, and in small pieces. Collective.
MPI_Info hints_for(const Communicator& comm) {
  constexpr Index writers_per_node = 4;
  constexpr Index piece_bytes = 16 << 20;
  const Index writers = comm.all_reduce(comm.node().rank() < writers_per_node ? 1 : 0, Combine::sum);
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "cb_nodes", std::to_string(writers).c_str());
  MPI_Info_set(hints, "cb_config_list", fmt::format("*:{}", writers_per_node).c_str());
  MPI_Info_set(hints, "cb_buffer_size", std::to_string(piece_bytes).c_str());
  // ROMIO would gather only runs that interleave, and leave each rank to write its other runs one by one.
  MPI_Info_set(hints, "romio_cb_write", "enable");
  // Sieving would read and write again what lies between a rank's runs, under a lock.
  MPI_Info_set(hints, "romio_ds_write", "disable");
  return hints;
}

}  // namespace

CollectiveFile::CollectiveFile(const Communicator& comm, const std::filesystem::path& path, std::string label)
    : comm_(comm), label_(std::move(label)) {
  // MPI gets a short name with none of the user's text in it. Open MPI copies names into buffers of 256 bytes, and
  // ROMIO takes what stands before a colon for a file system. Both make files beside the one that they open.
  comm.together([&] { folder_.emplace(path.parent_path(), O_PATH | O_DIRECTORY, label_); });
  const std::string name = fmt::format("/proc/self/fd/{}/{}", folder_->descriptor(), path.filename().string());
  // Open MPI takes no hint against sieving, with which its writers overwrite each other's bytes.
  setenv("OMPI_MCA_fbtl_posix_write_datasieving", "0", 0);  // NOLINT(concurrency-mt-unsafe)
  MPI_Info hints = hints_for(comm);
  const int status = MPI_File_open(comm.handle(), name.c_str(), MPI_MODE_RDWR, hints, &file_);
  MPI_Info_free(&hints);
  comm.together([&] { check(status); });
}

CollectiveFile::~CollectiveFile() { MPI_File_close(&file_); }

void CollectiveFile::check(int status) const {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> reason{};
  int length = 0;
  MPI_Error_string(status, reason.data(), &length);
  fail("cannot write {} through MPI-IO: {}", label_, reason.data());
}

void CollectiveFile::write(std::vector<Run> runs, StickyError& error) {
  std::ranges::sort(runs, {}, &Run::offset);
  std::vector<int> lengths;
  std::vector<MPI_Aint> in_file;
  std::vector<MPI_Aint> in_memory;
  std::byte* base = runs.empty() ? nullptr : runs[0].bytes.data();
  for (const Run& run : runs) {
    lengths.push_back(static_cast<int>(run.bytes.size()));
    in_file.push_back(run.offset);
    in_memory.push_back(reinterpret_cast<MPI_Aint>(run.bytes.data()) - reinterpret_cast<MPI_Aint>(base));
  }
  const Stretches view(lengths, in_file);
  const Stretches memory(lengths, in_memory);
  const int viewed =
      MPI_File_set_view(file_, 0, MPI_BYTE, runs.empty() ? MPI_BYTE : view.type(), "native", MPI_INFO_NULL);
  const int count = runs.empty() ? 0 : 1;
  MPI_Datatype type = runs.empty() ? MPI_BYTE : memory.type();
  const int written = MPI_File_write_at_all(file_, 0, base, count, type, MPI_STATUS_IGNORE);
  error.attempt([&] {
    check(viewed);
    check(written);
  });
  if (!hides_failed_writes) return;

  const size_t sent = digest_of(runs);
  const auto reads_back = [&] {
    // A rank's write may return while the rank that writes for it is still at work.
    comm_.barrier();
    for (const Run& run : runs) std::ranges::fill(run.bytes, std::byte{});
    const int read = MPI_File_read_at_all(file_, 0, base, count, type, MPI_STATUS_IGNORE);
    error.attempt([&] { check(read); });
    return comm_.all_reduce(digest_of(runs) == sent ? 1 : 0, Combine::min) == 1;
  };
  if (reads_back()) return;
  // Only a sync on each side of a barrier is sure to show one node what another has written. That is too slow to do
  // for every batch.
  sync(error);
  comm_.barrier();
  sync(error);
  if (reads_back()) return;
  error.attempt([&] {
    fail("cannot write {} through MPI-IO: it does not hold what was written; is the disk or a quota full?", label_);
  });
}

void CollectiveFile::sync(StickyError& error) {
  const int status = MPI_File_sync(file_);
  error.attempt([&] { check(status); });
}

}  // namespace slabflow
