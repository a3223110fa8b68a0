#include "io/shared_file.hpp"

#include <fcntl.h>
#include <sys/vfs.h>

namespace slabflow {
namespace {

/// Shorter runs share pages with runs still to come, which the disk would then write twice.
constexpr Index least_early_sync = 256 << 10;

/// Whether ranks should write to this folder's file system through MPI-IO when they run on several nodes.
bool is_network_file_system(const std::filesystem::path& folder) {
  // NFS, Lustre, GPFS, BeeGFS, PanFS, CephFS, SMB, WekaFS, and FUSE (DAOS, GlusterFS).
  constexpr std::array<uint32_t, 9> magic_numbers{0x6969,     0x0bd00bd0, 0x47504653, 0x19830326, 0xaad7aaea,
                                                  0x00c36400, 0xfe534d42, 0x18031977, 0x65735546};
  struct statfs status {};
  return statfs(folder.c_str(), &status) == 0 &&
         std::ranges::count(magic_numbers, static_cast<uint32_t>(status.f_type)) > 0;
}

}  // namespace

SharedFile::SharedFile(const OutputSpec& output, const SinkContext& context)
    : comm_(context.comm), queue_(context.queue_bytes) {
  comm_.together([&] { file_.emplace(context.partial, O_RDWR, output.path); });
  const bool shared = comm_.node().size() < comm_.size() && is_network_file_system(context.partial.parent_path());
  const bool wanted = output.method == WriteMethod::collective || (output.method == WriteMethod::automatic && shared);
  if (comm_.size() > 1 && comm_.all_reduce(wanted ? 1 : 0, Combine::max) == 1)
    collective_.emplace(comm_, context.partial, *file_);
}

void SharedFile::place(int entry, const SavedArray& array, Index offset) {
  offset = comm_.all_reduce(comm_.rank() == 0 ? offset : 0, Combine::max);
  arrays_[entry] = {&*file_, offset, array.dtype, array.shape};
  comm_.together([&] {
    if (comm_.rank() == 0) file_->reserve(offset, array.shape.product() * bytes_of(array.dtype));
  });
}

void SharedFile::write(int entry, const Box& box, const std::byte* data) {
  const ArrayInFile& array = arrays_.at(entry);
  if (collective_) return queue_.push({entry, box, {data, data + box.volume() * bytes_of(array.dtype)}});
  array.for_each_run(box, [&](Index in_file, Index in_buffer, Index bytes) {
    file_->write(data + in_buffer, bytes, in_file);
    if (bytes >= least_early_sync) file_->start_sync(in_file, bytes);
  });
}

void SharedFile::pump(StickyError& error) {
  if (!collective_) return;
  std::vector<WriteQueue::Item> items = queue_.take();
  if (comm_.all_reduce(std::ssize(items), Combine::max) == 0) return;
  std::vector<CollectiveFile::Run> runs;
  error.attempt([&] {
    for (WriteQueue::Item& item : items) {
      arrays_.at(item.entry).for_each_run(item.box, [&](Index in_file, Index in_buffer, Index bytes) {
        runs.push_back({in_file, std::span(item.bytes).subspan(in_buffer, bytes)});
      });
    }
  });
  collective_->write(std::move(runs), error);
}

void SharedFile::put(int entry, const Box& box, const std::byte* data, StickyError& error) {
  if (!box.empty()) error.attempt([&] { write(entry, box, data); });
  pump(error);
}

void SharedFile::put_whole(int entry, const HostArray& value) {
  StickyError error;
  put(entry, comm_.rank() == 0 ? Box::whole(value.shape()) : Box::whole({0}), value.data(), error);
  comm_.agree(error.error());
}

void SharedFile::put_once(int entry, const std::string& bytes, Index offset) {
  HostArray value(SLABFLOW_UINT8, {std::ssize(bytes)});
  std::ranges::copy(bytes, reinterpret_cast<char*>(value.data()));
  place(entry, {"", value.dtype(), value.shape()}, offset);
  put_whole(entry, value);
}

HostArray SharedFile::read_flat(const File& file, int entry, Index first, Index count) const {
  const ArrayInFile& array = arrays_.at(entry);
  HostArray values(array.dtype, {count});
  file.read(values.data(), count * bytes_of(array.dtype), array.offset + first * bytes_of(array.dtype));
  return values;
}

void SharedFile::sync() {
  StickyError error;
  if (collective_) collective_->sync(error);
  error.attempt([&] { file_->sync(); });
  comm_.agree(error.error());
}

}  // namespace slabflow
