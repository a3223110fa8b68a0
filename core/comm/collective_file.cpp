#include "core/comm/collective_file.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace slabflow {
namespace {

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

}  // namespace

CollectiveFile::CollectiveFile(const Communicator& comm, const std::filesystem::path& path, std::string label)
    : label_(std::move(label)) {
  const int status = MPI_File_open(comm.handle(), path.c_str(), MPI_MODE_RDWR, MPI_INFO_NULL, &file_);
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
  const std::byte* base = runs.empty() ? nullptr : runs[0].bytes.data();
  for (const Run& run : runs) {
    lengths.push_back(static_cast<int>(run.bytes.size()));
    in_file.push_back(run.offset);
    in_memory.push_back(reinterpret_cast<MPI_Aint>(run.bytes.data()) - reinterpret_cast<MPI_Aint>(base));
  }
  const Stretches view(lengths, in_file);
  const Stretches memory(lengths, in_memory);
  const int viewed =
      MPI_File_set_view(file_, 0, MPI_BYTE, runs.empty() ? MPI_BYTE : view.type(), "native", MPI_INFO_NULL);
  const int written =
      MPI_File_write_all(file_, base, runs.empty() ? 0 : 1, runs.empty() ? MPI_BYTE : memory.type(), MPI_STATUS_IGNORE);
  error.attempt([&] {
    check(viewed);
    check(written);
  });
}

void CollectiveFile::sync(StickyError& error) {
  const int status = MPI_File_sync(file_);
  error.attempt([&] { check(status); });
}

}  // namespace slabflow
