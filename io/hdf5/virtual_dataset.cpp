#include "io/hdf5/virtual_dataset.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/read/mosaic.hpp"

namespace slabflow::hdf5 {
namespace {

namespace fs = std::filesystem;

/// The name of a mapping's file or dataset. Nothing if it is a pattern, which stands for as many as there are.
std::optional<std::string> name_in(hid_t creation, size_t mapping, decltype(&H5Pget_virtual_filename) get,
                                   const std::string& context) {
  std::string written(check(get(creation, mapping, nullptr, 0), context), '\0');
  get(creation, mapping, written.data(), written.size() + 1);
  std::string name;
  for (size_t i = 0; i < written.size(); ++i) {
    if (written[i] == '%' && written[++i] == 'b') return std::nullopt;
    name += written[i];
  }
  return name;
}

/// The box that a mapping selects in an array of this shape; nothing if it selects anything else.
std::optional<Box> box_in(hid_t space, const Coords& shape) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL) return Box::whole(shape);
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sget_simple_extent_ndims(space) != shape.size() ||
      H5Sget_select_bounds(space, first.data(), last.data()) < 0)
    return std::nullopt;
  Box box = Box::whole(shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (last.at(axis) > hsize_t{1} << 56) return std::nullopt;
    box = box.with_range(axis, static_cast<Index>(first.at(axis)), static_cast<Index>(last.at(axis)) + 1);
  }
  return box.volume() == H5Sget_select_npoints(space) ? std::optional(box) : std::nullopt;
}

std::vector<Index> long_extents(const Box& box) {
  std::vector<Index> extents;
  for (const int axis : Mosaic::long_axes(box.shape())) extents.push_back(box.extent(axis));
  return extents;
}

HostArray fill_of(const Dataset& dataset) {
  HostArray fill(dataset.info.dtype, {});
  // If there is no fill value, the call fails and leaves 0.
  H5Pget_fill_value(dataset.creation, memory_type(Handle(H5Dget_type(dataset.handle), dataset.context), fill.dtype()),
                    fill.data());
  return fill;
}

std::shared_ptr<Source> open_source(const Opening& part, const std::string& context) {
  constexpr int deepest_nesting = 16;
  thread_local int depth = 0;
  const auto leave = [](int* entered) { --*entered; };
  const std::unique_ptr<int, decltype(leave)> entered(&++depth, leave);
  if (depth > deepest_nesting) refuse({}, "the sources of this virtual dataset lead back to the dataset itself");
  try {
    return open(part);
  } catch (const std::runtime_error& error) {
    if (depth > 1) throw;
    refuse({}, "{}: it is a virtual dataset, and its source {}:{} is missing or unreadable: {}", context, part.file,
           part.dataset, error.what());
  }
}

}  // namespace

std::shared_ptr<Source> open_virtual(const Opening& opening, Dataset& dataset) {
  const std::string& context = dataset.context;
  const hid_t creation = dataset.creation;
  size_t mappings = 0;
  check(H5Pget_virtual_count(creation, &mappings), context);
  auto mosaic = std::make_shared<Mosaic>(dataset.info, opening.cache, fill_of(dataset));
  bool plain = !dataset.info.shape.empty();
  const bool is_in_swmr_mode = dataset.info.may_grow;
  bool has_growing_source = false;

  for (size_t mapping = 0; mapping < mappings; ++mapping) {
    const std::optional<std::string> file = name_in(creation, mapping, H5Pget_virtual_filename, context);
    const std::optional<std::string> name = name_in(creation, mapping, H5Pget_virtual_dsetname, context);
    plain = plain && file && name;
    if (!file || !name) continue;
    const std::optional<fs::path> path =
        *file == "." ? fs::path(dataset.holder) : locate_part(*file, dataset.holder, "HDF5_VDS_PREFIX");
    if (!path) refuse({}, "{}: it is a virtual dataset, and its source file {} is missing", context, *file);
    Opening part = opening;
    part.file = *path;
    part.dataset = *name;
    part.decoding = Decoding::none;
    const std::shared_ptr<Source> source = open_source(part, context);
    const SourceInfo& own = source->info();
    dataset.info.include(own);
    has_growing_source = has_growing_source || own.may_grow;
    dataset.info.decoder_bytes = std::max(dataset.info.decoder_bytes, own.chunk_bytes + own.decoder_bytes);

    const std::optional<Box> place =
        box_in(Handle(H5Pget_virtual_vspace(creation, mapping), context), dataset.info.shape);
    const std::optional<Box> from = box_in(Handle(H5Pget_virtual_srcspace(creation, mapping), context), own.shape);
    if (place && from && (!Box::whole(own.shape).contains(*from) || from->volume() != place->volume())) {
      refuse({},
             "{}: it is a virtual dataset, and its source {}:{} is {}, which does not fit the {} that it should fill",
             context, *file, *name, describe(own.shape), describe(place->shape()));
    }
    plain = plain && place && from && own.dtype == dataset.info.dtype && long_extents(*place) == long_extents(*from);
    if (!plain) continue;
    const Mosaic::Piece piece{*place, *from, [part] { return open(part); }};
    mosaic->include(piece, own);
    mosaic->add(piece);
  }
  // The library would fail to open such a source, and give the fill value in silence.
  if (!plain && has_growing_source && !is_in_swmr_mode)
    refuse({},
           "{}: it is a virtual dataset, and one of its source files is still open for writing (in SWMR mode); if the "
           "program that wrote it has died, run h5clear -s on that file",
           context);
  return plain ? mosaic : nullptr;
}

}  // namespace slabflow::hdf5
