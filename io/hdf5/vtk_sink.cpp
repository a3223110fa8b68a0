// Writes an HDF5 output, and adds the group through which VTK reads it.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/sink.hpp"
#include "io/hdf5/vtk_layout.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr Index leaves_at_once = 4096;

template <class T>
HostArray list_of(const std::vector<T>& elements) {
  HostArray list(dtype_of<T>, {std::ssize(elements)});
  std::ranges::copy(elements, reinterpret_cast<T*>(list.data()));
  return list;
}

/// The place of the face before an element, which may be the one after the last.
double face_of(const Axis& axis, Index index, Index length) {
  if (axis.even) return static_cast<double>(index) * axis.even->spacing + (axis.even->origin - axis.even->spacing / 2);
  const Index upper = std::clamp<Index>(index, 1, length - 1);
  const double step = axis.coordinate(upper) - axis.coordinate(upper - 1);
  return axis.coordinate(upper) + (static_cast<double>(index - upper) - 0.5) * step;
}

/// Writes the group /VTKHDF. The caller holds the lock.
class VtkGroup {
 public:
  VtkGroup(const ResultFile& file, const std::string& type, const char* data) : root_(file.root()) {
    const bool exists = H5Lexists(root_, "VTKHDF", H5P_DEFAULT) > 0;
    group_ = Handle(exists ? H5Gopen2(root_, "VTKHDF", H5P_DEFAULT)
                           : H5Gcreate2(root_, "VTKHDF", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                    context_);
    data_ = Handle(H5Gcreate2(group_, data, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), context_);
    set("Version", type == "RectilinearGrid" ? list_of<int64_t>({2, 7}) : list_of<int64_t>({1, 0}));
    write_characters(group_, "Type", type);
  }

  void set(const std::string& name, const HostArray& value) const { write_attribute(group_, name, value); }

  /// Shows a saved array to VTK, with no copy.
  void show(const std::string& saved, const std::string& name) const {
    check(H5Lcreate_hard(root_, saved.c_str(), data_, name.c_str(), H5P_DEFAULT, H5P_DEFAULT), context_);
  }

 private:
  std::string context_ = "cannot write the group VTKHDF";
  hid_t root_;
  Handle group_;
  Handle data_;
};

class VtkSink : public FileSink {
 public:
  VtkSink(const OutputSpec& output, const SinkContext& context)
      : FileSink(output, context, Flavour::vtk), output_(output), partial_(context.partial) {}

  void close(const OutputSpec& output, const Provenance& provenance) override {
    places_ = places_of(output);
    const SavedStep* tree = tree_of(output);
    if (tree != nullptr) write_cells(tree->input_shape);
    on_first_rank([&](ResultFile& file) {
      const auto held = lock();
      if (tree == nullptr) return is_stretched(places_) ? describe_stretched(file) : describe_image(file);
      const VtkGroup group(file, "UnstructuredGrid", "CellData");
      for (const std::string name : {"value", "size"}) group.show(path_of(tree->name + "." + name), name);
      for (auto field = std::ranges::find(tree->results, "level") + 1; field != tree->results.end(); ++field)
        group.show(path_of(tree->name + "." + *field), *field);
    });
    FileSink::close(output, provenance);
  }

 private:
  void describe_image(const ResultFile& file) const {
    // The axes that were kept become the image's first, and its direction turns each to its place in space.
    const Coords& shape = array(0).shape;
    const std::vector<std::string> selection = split(array(0).selection, ',');
    const int axes = static_cast<int>(places_.size());
    std::array in_space{0, 1, 2};
    std::ranges::stable_partition(
        in_space, [&](int x) { return x < axes && (selection[0].empty() || selection[axes - 1 - x] == ":"); });
    std::vector<int64_t> extent(6);
    std::vector<double> spacing(3, 1);
    std::vector<double> origin(3);
    std::vector<double> direction(9);
    for (int own = 0; own < 3; ++own) {
      const int x = in_space.at(own);
      direction[3 * x + own] = 1;
      if (own < shape.size()) extent[2 * own + 1] = shape[shape.size() - 1 - own] - 1;
      if (x >= axes) continue;
      const EvenSpacing& even = *places_[axes - 1 - x].even;
      spacing[own] = std::abs(even.spacing);
      direction[3 * x + own] = even.spacing < 0 ? -1 : 1;
      origin[x] = even.origin;
    }
    const VtkGroup group(file, "ImageData", "PointData");
    group.set("WholeExtent", list_of(extent));
    group.set("Spacing", list_of(spacing));
    group.set("Origin", list_of(origin));
    group.set("Direction", list_of(direction));
    show_arrays(group);
  }

  void describe_stretched(ResultFile& file) const {
    const std::vector<std::string> selection = split(array(0).selection, ',');
    const Coords& shape = array(0).shape;
    std::vector<HostArray> coordinates;
    for (int axis = 0, stored = 0; axis < std::ssize(places_); ++axis) {
      const std::string taken = selection[0].empty() ? ":" : selection[axis];
      const Index length = taken == "0" ? 1 : shape[stored++];
      const Axis& place = places_[axis];
      coordinates.push_back(
          (taken == "::-1" ? place.sampled(static_cast<double>(length - 1), -1, length) : place).coordinates(length));
    }
    std::ranges::reverse(coordinates);
    coordinates.resize(3, list_of<double>({0}));
    const VtkGroup group(file, "RectilinearGrid", "PointData");
    std::vector<int64_t> lengths;
    for (int x = 0; x < 3; ++x) {
      const HostArray& values = coordinates[x];
      lengths.push_back(values.shape()[0]);
      file.create(first_count + x, {fmt::format("VTKHDF.{}Coordinates", "XYZ"[x]), values.dtype(), values.shape()});
      file.write_whole(first_count + x, values);
    }
    group.set("Dimensions", list_of(lengths));
    show_arrays(group);
  }

  void show_arrays(const VtkGroup& group) const {
    for (const SavedArray& saved : output_.arrays) group.show(saved.stored_path(), vtk_name_of(saved));
  }

  /// Each rank makes the corners of a share of the leaves, which it reads back from the file.
  void write_cells(const Coords& shape) {
    const Index leaves = array(sizes).shape[0];
    const Index corners = Index{1} << shape.size();
    begin(points, {"VTKHDF.Points", SLABFLOW_FLOAT64, {leaves * corners, 3}});
    begin(connectivity, {"VTKHDF.Connectivity", SLABFLOW_INT64, {leaves * corners}});
    begin(offsets, {"VTKHDF.Offsets", SLABFLOW_INT64, {leaves + 1}});
    begin(cell_types, {"VTKHDF.Types", SLABFLOW_UINT8, {leaves}});
    on_first_rank([&](ResultFile& file) {
      int entry = first_count;
      for (const auto& [name, count] : {std::pair("Cells", leaves), std::pair("Points", leaves * corners),
                                        std::pair("ConnectivityIds", leaves * corners)}) {
        file.create(entry, {std::string("VTKHDF.NumberOf") + name, SLABFLOW_INT64, {1}});
        file.write_whole(entry++, list_of<Index>({count}));
      }
    });
    elements().sync();

    StickyError error;
    std::optional<File> written;
    error.attempt([&] { written.emplace(partial_, O_RDONLY, output_.path); });
    const auto put_rows = [&]<class T>(int entry, Index first, Index end, const std::vector<T>& rows) {
      elements().put(entry, Box::whole(array(entry).shape).with_range(0, first, end),
                     reinterpret_cast<const std::byte*>(rows.data()), error);
    };
    put_rows(offsets, 0, comm().rank() == 0 ? 1 : 0, std::vector<Index>{0});
    const RowBatches batches(comm(), leaves, leaves_at_once);
    for (Index batch = 0; batch < batches.size(); ++batch) {
      const Index first = batches.start(batch);
      const Index end = batches.start(batch + 1);
      std::vector<double> places;
      error.attempt([&] {
        places = corners_of(elements().read_flat(*written, origins, first * shape.size(), (end - first) * shape.size()),
                            elements().read_flat(*written, sizes, first, end - first), shape);
      });
      put_rows(points, first * corners, end * corners, places);
      put_rows(connectivity, first * corners, end * corners, counting(first * corners, 1, (end - first) * corners));
      put_rows(offsets, first + 1, end + 1, counting((first + 1) * corners, corners, end - first));
      constexpr std::array<uint8_t, 3> line_pixel_voxel{3, 8, 11};
      put_rows(cell_types, first, end, std::vector(end - first, line_pixel_voxel.at(shape.size() - 1)));
    }
    comm().agree(error.error());
  }

  static std::vector<Index> counting(Index first, Index step, Index count) {
    std::vector<Index> numbers(count);
    for (Index i = 0; i < count; ++i) numbers[i] = first + i * step;
    return numbers;
  }

  std::vector<double> corners_of(const HostArray& firsts, const HostArray& edges, const Coords& shape) const {
    const int axes = shape.size();
    std::vector<double> places(edges.shape()[0] * 3 << axes);
    for (Index corner = 0; corner < edges.shape()[0] << axes; ++corner) {
      const Index leaf = corner >> axes;
      for (int x = 0; x < axes; ++x) {
        const int axis = axes - 1 - x;
        const Index index =
            std::min(firsts.words()[leaf * axes + axis] + (corner >> x & 1) * edges.words()[leaf], shape[axis]);
        places[3 * corner + x] = face_of(places_[axis], index, shape[axis]);
      }
    }
    return places;
  }

  OutputSpec output_;
  std::vector<Axis> places_;
  std::filesystem::path partial_;
};

}  // namespace

std::unique_ptr<Sink> create_for_vtk(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<VtkSink>(output, context);
}

}  // namespace slabflow::hdf5
