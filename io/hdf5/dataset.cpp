#include "io/hdf5/dataset.hpp"

#include "core/base/error.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/netcdf.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::hdf5 {
namespace {

bool is_half(hid_t type) {
  std::array<size_t, 5> fields{};
  return H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == 2 && H5Tget_ebias(type) == 15 &&
         H5Tget_fields(type, fields.data(), &fields[1], &fields[2], &fields[3], &fields[4]) >= 0 &&
         fields == std::array<size_t, 5>{15, 10, 5, 0, 10};
}

std::optional<StoredType> stored_type(hid_t type, DType dtype, const std::string& context) {
  if (is_complex(dtype))
    return H5Tequal(type, memory_type(type, dtype)) > 0 ? std::optional(StoredType{dtype}) : std::nullopt;
  const Handle native = type_of(dtype);
  if (H5Tequal(type, native) > 0) return StoredType{dtype};
  if (H5Tget_class(type) == H5T_ENUM) return std::nullopt;
  const H5T_order_t order = H5Tget_order(type);
  const StoredType stored{dtype, order != H5Tget_order(H5T_NATIVE_INT), is_half(type)};
  if (order != H5T_ORDER_LE && order != H5T_ORDER_BE) return std::nullopt;
  check(H5Tset_order(native, order), context);
  return stored.half || H5Tequal(type, native) > 0 ? std::optional(stored) : std::nullopt;
}

void refuse_type(hid_t type) {
  const std::string kind = describe_type(type);
  const char* way = "";
  if (kind == "compound records")
    way = "; save the field that you need as a dataset of its own, with h5py's data['field']";
  refuse({}, "the dataset holds {}, but slabflow reads only numbers and bools{}", kind, way);
}

/// MATLAB stores these as numbers that are not their values.
void refuse_matlab_stand_ins(hid_t dataset) {
  const std::optional<std::string> kind = read_text(dataset, "MATLAB_class");
  if (!read_numbers(dataset, "MATLAB_empty").empty()) refuse({}, "it is an empty MATLAB array");
  if (kind == "char" || !read_numbers(dataset, "MATLAB_object_decode").empty())
    refuse({}, "it is a MATLAB {}, not a numeric array; convert it with double() before saving",
           kind.value_or("object"));
}

}  // namespace

std::vector<Index> lengths_of(hid_t space) {
  std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space), "cannot read a shape"));
  H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  std::vector<Index> lengths;
  for (const hsize_t size : sizes) lengths.push_back(convert<Index>(uint64_t{size}));
  return lengths;
}

std::vector<Index> chunk_of(hid_t creation) {
  if (H5Pget_layout(creation) != H5D_CHUNKED) return {};
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int axes = check(H5Pget_chunk(creation, sizes.size(), sizes.data()), "cannot read a chunk's shape");
  return {sizes.begin(), sizes.begin() + axes};
}

Dataset::Dataset(hid_t file, const std::string& name, const std::string& path)
    : context(fmt::format("cannot read {}:{}", name, path)), handle(open_variable(file, name, path)) {
  at_location({context}, [&] {
    if (H5Iget_type(handle) != H5I_DATASET) refuse({}, "it is not a dataset");
    const Handle type(H5Dget_type(handle), context);
    if (!array_type(type)) refuse_type(type);
    refuse_matlab_stand_ins(handle);
    const Handle space(H5Dget_space(handle), context);
    if (H5Sget_simple_extent_type(space) == H5S_NULL) refuse({}, "the dataset is empty: it has no shape and no value");
    info.dtype = *array_type(type);
    info.shape = checked_shape(lengths_of(space));
    info.stored_as_half = is_half(type);
    stored = stored_type(type, info.dtype, context);
  });
  creation = Handle(H5Dget_create_plist(handle), context);
  const std::vector<Index> chunk = chunk_of(creation);
  info.chunk = chunk.empty() ? Coords::filled(info.shape.size(), 1) : Coords(chunk);
  if (info.chunk.size() != info.shape.size() || !is_addressable(info.chunk) || info.chunk.product() == 0)
    refuse({}, "{}: the shape of its chunks is damaged", context);
  info.differs_from_0_1_0 = is_bare_dimension(open_object(file, name, path));
  info.dataset = path;

  holder = file_that_holds(handle);
  info.files = {name};
  if (holder != name) info.files.emplace_back(holder);
  unsigned intent = 0;
  check(H5Fget_intent(Handle(H5Iget_file_id(handle), context), &intent), context);
  info.may_grow = (intent & H5F_ACC_SWMR_READ) != 0;
  if (info.may_grow) {
    info.remark(Remark::Kind::warning, holder,
                "another program opened this file for writing (in SWMR mode) and has not closed it, so only the data "
                "that it has flushed by now are read");
  }
}

void Dataset::read(const Region& region, std::byte* to, const Coords& room) const {
  if (region.count.product() == 0) return;
  // Where a dataset's fill time is "never", the library leaves what was never written as it finds it.
  std::memset(to, 0, room.product() * bytes_of(info.dtype));
  const auto held = lock();
  const auto selected = [&](const Coords& shape, const Region& part) {
    Handle space = space_of(shape);
    if (shape.empty()) return space;
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, sizes_of(part.start).data(), sizes_of(part.step).data(),
                              sizes_of(part.count).data(), nullptr),
          context);
    return space;
  };
  check(H5Dread(handle, memory_type(Handle(H5Dget_type(handle), context), info.dtype),
                selected(room, Region::of(Box::whole(region.count))), selected(info.shape, region), H5P_DEFAULT, to),
        context);
  StoredType{info.dtype}.to_native(to, room.product());
}

}  // namespace slabflow::hdf5
