#include "core/base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/base/error.hpp"
#include "core/base/view.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow {
namespace {

/// Walks a region of the file (operand 0) and a dense buffer (operand 1), and gives the region's first element.
std::pair<RowWalk, Index> walk_region(const Coords& shape, const Region& region) {
  const Coords in_file = dense_strides(shape);
  const Coords in_buffer = dense_strides(region.count);
  std::vector<Operand> operands(2);
  Index first = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    operands[0].strides[axis] = in_file[axis] * region.step[axis];
    operands[1].strides[axis] = in_buffer[axis];
    first += region.start[axis] * in_file[axis];
  }
  return {RowWalk(region.count.data(), shape.size(), std::move(operands)), first};
}

}  // namespace

Box Region::positions_in(const Box& box) const {
  Box positions = Box::whole(count);
  for (int axis = 0; axis < count.size(); ++axis) {
    const auto position = [&](Index index) {
      return std::clamp<Index>(ceil_div(index - start[axis], step[axis]), 0, count[axis]);
    };
    positions = positions.with_range(axis, position(box.lo[axis]), position(box.hi[axis]));
  }
  return positions;
}

Region Region::part(const Box& positions) const {
  Region region{start, step, positions.shape()};
  for (int axis = 0; axis < count.size(); ++axis) region.start[axis] += positions.lo[axis] * step[axis];
  return region;
}

View Region::within(const View& view) const {
  View elements{view.at({start, start}).data, view.dtype, Box::whole(count), view.strides};
  for (int axis = 0; axis < count.size(); ++axis) elements.strides[axis] *= step[axis];
  return elements;
}

File::File(const std::filesystem::path& path, int flags, std::string label)
    : label_(label.empty() ? path.string() : std::move(label)) {
  descriptor_ = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to("open");
}

File File::scratch(const std::filesystem::path& folder) {
  File file;
  file.label_ = "a scratch file in " + folder.string();
  std::error_code ignored;  // mkostemp reports what matters
  std::filesystem::create_directories(folder, ignored);
  std::string name = folder / ".slabflow-scratch-XXXXXX";
  file.descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
  if (file.descriptor_ < 0) file.fail_to("create");
  ::unlink(name.c_str());
  return file;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), label_(std::move(other.label_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(label_, other.label_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::fail_to(const char* action) const {
  fail("cannot {} {}: {}", action, label_, std::generic_category().message(errno));
}

Index File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_to("read");
  return status.st_size;
}

void File::read(std::byte* to, Index bytes, Index offset) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t got = ::pread(descriptor_, to + done, bytes - done, offset + done);
    if (got == 0) fail("cannot read {}: it ends at byte {}, before its data does", label_, offset + done);
    if (got < 0 && errno != EINTR) fail_to("read");
    done += std::max<ssize_t>(got, 0);
  }
}

std::string File::head(Index bytes) const {
  std::string text(std::min(bytes, size()), '\0');
  read(reinterpret_cast<std::byte*>(text.data()), std::ssize(text), 0);
  return text;
}

void File::write(const std::byte* from, Index bytes, Index offset) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t put = ::pwrite(descriptor_, from + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_to("write");
    done += std::max<ssize_t>(put, 0);
  }
}

void File::resize(Index bytes) const {
  if (size() != bytes && ::ftruncate(descriptor_, bytes) != 0) fail_to("write");
}

bool File::is_at(const std::filesystem::path& path) const {
  struct stat own {};
  struct stat named {};
  return ::fstat(descriptor_, &own) == 0 && ::stat(path.c_str(), &named) == 0 && own.st_ino == named.st_ino;
}

void File::reserve(Index offset, Index bytes) const {
  while (bytes > 0 && ::fallocate(descriptor_, 0, offset, bytes) != 0) {
    if (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL) return;
    if (errno != EINTR) fail_to("make room for");
  }
}

void File::start_sync(Index offset, Index bytes) const {
  ::sync_file_range(descriptor_, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

void File::sync() const {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to("write");
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const File file(path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes), 0);
  file.sync();
}

void ArrayInFile::read(const Region& region, std::byte* to) const {
  // Reading over gaps up to this size costs less than a call for each piece.
  constexpr Index widest_gap = 4096;
  constexpr Index span_bytes = 256 << 10;
  const auto walked = walk_region(shape, region);
  const RowWalk& walk = walked.first;
  const Index size = bytes_of(dtype);

  // A piece is a row, or one element of a row that has gaps. Pieces are evenly spaced along the next axis out.
  const int outer = walk.axes() - (walk.step(0) == 1 ? 2 : 1);
  const Index piece = walk.step(0) == 1 ? walk.row_length() * size : size;
  const Index pieces = outer < 0 ? 1 : walk.extent(outer);
  const Index pitch = outer < 0 ? piece : walk.operands()[0].strides[outer] * size;
  const Index per_span = pitch - piece <= widest_gap ? std::max<Index>(span_bytes / std::max<Index>(pitch, 1), 1) : 1;
  std::vector<std::byte> span(std::min(per_span, pieces) > 1 ? std::min(per_span, pieces) * pitch : 0);

  Coords lines;
  for (int axis = 0; axis < outer; ++axis) lines.push_back(walk.extent(axis));
  const BoxGrid grid(Box::whole(lines), Coords::filled(lines.size(), 1));
  for (Index line = 0; line < grid.size(); ++line) {
    const Coords position = grid[line].lo;
    Index start = offset + walked.second * size;
    for (int axis = 0; axis < outer; ++axis) start += position[axis] * walk.operands()[0].strides[axis] * size;
    for (Index done = 0; done < pieces; done += per_span) {
      const Index count = std::min(per_span, pieces - done);
      file->read(count == 1 ? to : span.data(), (count - 1) * pitch + piece, start + done * pitch);
      for (Index i = 0; count > 1 && i < count; ++i) std::memcpy(to + i * piece, span.data() + i * pitch, piece);
      to += count * piece;
    }
  }
}

void ArrayInFile::write(const Box& box, const std::byte* from) const {
  for_each_run(box,
               [&](Index in_file, Index in_buffer, Index bytes) { file->write(from + in_buffer, bytes, in_file); });
}

void ArrayInFile::for_each_run(const Box& box, const std::function<void(Index, Index, Index)>& body) const {
  const auto walked = walk_region(shape, Region::of(box));
  const RowWalk& walk = walked.first;
  const Index size = bytes_of(dtype);
  const Index run = walk.step(0) == 1 ? walk.row_length() : 1;
  walk.for_each_row([&](const Index* offsets) {
    for (Index i = 0; i < walk.row_length(); i += run) {
      body(offset + (walked.second + offsets[0] + i * walk.step(0)) * size, (offsets[1] + i) * size, run * size);
    }
  });
}

}  // namespace slabflow
