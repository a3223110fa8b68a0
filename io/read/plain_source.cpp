#include "io/read/plain_source.hpp"

#include <fcntl.h>

#include "core/base/array_in_file.hpp"
#include "core/base/error.hpp"

namespace slabflow {
namespace {

Coords first_axes(const Coords& coords, int count) { return Coords(std::span(coords.begin(), count)); }
Coords later_axes(const Coords& coords, int skipped) {
  return Coords(std::span(coords.begin() + skipped, coords.end()));
}

}  // namespace

PlainSource::PlainSource(SourceInfo info, const std::filesystem::path& file, StoredType type,
                         std::vector<Index> offsets, int page_axes)
    : info_(std::move(info)), file_(file, O_RDONLY), type_(type), offsets_(std::move(offsets)), page_axes_(page_axes) {
  info_.dtype = type.dtype;
  info_.stored_as_half = type.half;
  info_.chunk = Coords::filled(info_.shape.size(), 1);
  const Index page_bytes = later_axes(info_.shape, page_axes).product() * type.bytes();
  const Index size = file_.size();
  if (std::ranges::any_of(offsets_, [&](Index offset) { return offset < 0 || offset > size - page_bytes; }))
    refuse({}, "{} is cut short: it ends at byte {}, before the end of its array of the shape {}", file.string(), size,
           describe(info_.shape));
}

void PlainSource::read(const Region& region, std::byte* to) const {
  if (region.count.product() == 0) return;
  const Region in_page{later_axes(region.start, page_axes_), later_axes(region.step, page_axes_),
                       later_axes(region.count, page_axes_)};
  const Coords strides = dense_strides(first_axes(info_.shape, page_axes_));
  const BoxGrid pages(Box::whole(first_axes(region.count, page_axes_)), Coords::filled(page_axes_, 1));
  for (Index i = 0; i < pages.size(); ++i) {
    const Coords position = pages[i].lo;
    Index page = 0;
    for (int axis = 0; axis < page_axes_; ++axis)
      page += (region.start[axis] + position[axis] * region.step[axis]) * strides[axis];
    ArrayInFile{&file_, offsets_[page], type_.half ? SLABFLOW_UINT16 : type_.dtype, later_axes(info_.shape, page_axes_)}
        .read(in_page, to + i * in_page.count.product() * type_.bytes());
  }
  type_.to_native(to, region.count.product());
}

Coords checked_shape(std::span<const Index> lengths) {
  if (lengths.size() > max_axes)
    refuse({}, "the array has {} axes, but slabflow handles {} at most", lengths.size(), max_axes);
  const Coords shape(lengths);
  if (!is_addressable(shape)) refuse({}, "its shape, {}, has more than 2^56 elements", describe(shape));
  return shape;
}

}  // namespace slabflow
