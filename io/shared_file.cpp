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
    : comm_(context.comm), path_(context.partial), label_(output.path), queue_(context.budget) {
  comm_.together([&] {
    forget_absence(path_);
    File file(path_, O_RDWR, label_);
    if (context.keeps_descriptors) file_ = std::move(file);
  });
  const bool shared = comm_.node().size() < comm_.size() && is_network_file_system(path_.parent_path());
  enum class Method { automatic, direct, collective };
  const auto method = static_cast<Method>(output.options.number(write_option.name, 0));
  const bool wanted = method == Method::collective || (method == Method::automatic && shared);
  is_collective_ = comm_.size() > 1 && comm_.all_reduce(wanted ? 1 : 0, Combine::max) == 1;
  if (is_collective_ && context.keeps_descriptors) collective_.emplace(comm_, path_, label_);
}

SinkContext SharedFile::spare_of(const OutputSpec& output, SinkContext context) {
  context.comm.on_first_rank(
      [&] { File(context.spare, O_WRONLY | (context.recorded.empty() ? O_CREAT : 0), output.path).close(); });
  context.partial = context.spare;
  return context;
}

void SharedFile::with_file(const std::function<void(const File&)>& body) const {
  if (file_) return body(*file_);
  File file(path_, O_RDWR, label_);
  body(file);
  file.close();
}

void SharedFile::place(int entry, const SavedArray& array, Index offset) {
  offset = comm_.all_reduce(comm_.rank() == 0 ? offset : 0, Combine::max);
  arrays_[entry] = {nullptr, offset, array.dtype, array.shape};
  comm_.on_first_rank([&] {
    with_file([&](const File& file) { file.reserve(offset, array.shape.product() * bytes_of(array.dtype)); });
  });
}

void SharedFile::write(int entry, const Box& box, const std::byte* data) {
  const ArrayInFile& array = arrays_.at(entry);
  if (is_collective_) return queue_.push({entry, box, {data, data + box.volume() * bytes_of(array.dtype)}});
  with_file([&](const File& file) {
    array.for_each_run(box, [&](Index in_file, Index in_buffer, Index bytes) {
      file.write(data + in_buffer, bytes, in_file);
      if (bytes >= least_early_sync) file.start_sync(in_file, bytes);
    });
  });
}

void SharedFile::read_back(int entry, const View& to, StickyError& error) const {
  if (to.box.empty()) return;
  error.attempt([&] {
    with_file([&](const File& file) {
      arrays_.at(entry).for_each_run(
          to.box, [&](Index in_file, Index in_buffer, Index bytes) { file.read(to.data + in_buffer, bytes, in_file); });
    });
  });
}

void SharedFile::write_collectively(std::vector<CollectiveFile::Run> runs, StickyError& error) {
  if (collective_) return collective_->write(std::move(runs), error);
  try {
    CollectiveFile file(comm_, path_, label_);
    file.write(std::move(runs), error);
    file.sync(error);
  } catch (const AgreedError&) {
    error.attempt([] { throw; });
  }
}

void SharedFile::pump(StickyError& error) {
  if (!is_collective_) return;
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
  write_collectively(std::move(runs), error);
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

void SharedFile::put_frame(const std::string& head, const std::string& tail, Index end) {
  // Arrays have the entries from 0 on, so these two are free.
  constexpr int head_entry = -1;
  constexpr int tail_entry = -2;
  const auto put_bytes = [&](int entry, const std::string& bytes, Index offset) {
    HostArray value(SLABFLOW_UINT8, {std::ssize(bytes)});
    std::ranges::copy(bytes, reinterpret_cast<char*>(value.data()));
    place(entry, {"", value.dtype(), value.shape()}, offset);
    put_whole(entry, value);
  };
  put_bytes(head_entry, head, 0);
  put_bytes(tail_entry, tail, end);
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
  error.attempt([&] { with_file(&File::sync); });
  comm_.agree(error.error());
}

}  // namespace slabflow
