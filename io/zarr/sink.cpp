// Each rank encodes and writes the files of its own chunks or shards. Rank 0 adds the metadata at the end.
#include <fcntl.h>
#include <unistd.h>

#include "io/dimensions.hpp"
#include "io/provenance.hpp"
#include "io/zarr/chunks.hpp"
#include "io/zarr/layout.hpp"
#include "io/zarr/ome.hpp"
#include "io/zarr/zarr.hpp"

namespace slabflow::zarr {
namespace {

namespace fs = std::filesystem;

class StoreSink : public Sink {
 public:
  StoreSink(const OutputSpec& output, const SinkContext& context, bool is_image)
      : comm_(context.comm),
        name_(output.path),
        root_(context.partial),
        is_image_(is_image),
        storage_(output, is_image),
        arrays_(output.arrays),
        checksums_(arrays_.size()) {}

  void begin(int entry, const SavedArray& array) override { arrays_.at(entry) = array; }
  void write(int entry, const Box& box, const std::byte* data) override {
    write_box(storage_, arrays_.at(entry), box, data);
  }
  void end(int entry, uint64_t checksum) override { checksums_.at(entry) = checksum; }

  void read_back(int entry, const View& to, StickyError& error) override {
    if (to.box.empty()) return;
    error.attempt([&] {
      const SavedArray& array = arrays_.at(entry);
      Opening opening;
      opening.cache = std::make_shared<ChunkCache>();
      SourceInfo info;
      info.dtype = array.dtype;
      info.shape = array.shape;
      open_chunks(opening, info, root_.string() + array.path,
                  ArrayLayout::parse(storage_.metadata_of(array), storage_.version))
          ->read(Region::of(to.box), to.data);
    });
  }

  void put(int entry, const SavedArray& array, const HostArray& value, uint64_t checksum) override {
    begin(entry, array);
    comm_.on_first_rank([&] { write(entry, Box::whole(array.shape), value.data()); });
    end(entry, checksum);
  }

  /// A later run writes the files that were not finished again, whole.
  std::string record() override {
    comm_.together([&] { sync(); });
    return {};
  }

  void close(const OutputSpec& output, const Provenance& provenance) override {
    comm_.on_first_rank([&] { write_metadata(output, provenance); });
    record();
  }

 private:
  /// One call for the whole file system costs far less than one for each file.
  void sync() const {
    forget_absence(root_);
    if (::syncfs(File(root_, O_RDONLY, name_).descriptor()) != 0)
      fail("cannot write {}: {}", name_, std::generic_category().message(errno));
  }

  File create(const std::string& key) const {
    const fs::path path = root_.string() + key;
    if (::access(path.parent_path().c_str(), F_OK) != 0) make_folders(path.parent_path());
    return {path, O_WRONLY | O_CREAT | O_TRUNC, name_ + key};
  }

  void write_box(const Storage& storage, const SavedArray& array, const Box& box, const std::byte* data) const {
    if (box.empty()) return;
    const View view = View::dense(const_cast<std::byte*>(data), array.dtype, box);
    const Coords zero = Coords::filled(box.axes(), 0);
    const Coords inner = storage.inner_chunk(array);
    const BoxGrid files(box, array.chunk, zero);
    for (Index number = 0; number < files.size(); ++number) {
      Coords position = files[number].lo;
      for (int axis = 0; axis < box.axes(); ++axis) position[axis] /= array.chunk[axis];
      File file = create(array.path + "/" + storage.keys.key_of(position));
      const BoxGrid chunks(Box{files[number].lo, files[number].lo}.grown(zero, array.chunk), inner);
      std::vector<uint64_t> index(2 * chunks.size(), absent_chunk);
      Index end = 0;
      const auto append = [&](std::span<const std::byte> bytes) {
        file.write(bytes.data(), std::ssize(bytes), std::exchange(end, end + std::ssize(bytes)));
      };
      for (Index i = 0; i < chunks.size(); ++i) {
        const Box part = intersection(chunks[i], box);
        if (part.empty()) continue;
        const std::vector<std::byte> bytes = encode_chunk(view.at(part), inner, storage.compression, Container::zarr);
        index[2 * i] = end;
        index[2 * i + 1] = bytes.size();
        append(bytes);
      }
      if (storage.has_shards(array)) {
        append(std::as_bytes(std::span(index)));
        append(crc32c_of(std::as_bytes(std::span(index))));
      }
      file.start_sync(0, end);
      file.close();
    }
  }

  void write_json(const std::string& key, const Json& value) const {
    const std::string text = value.dump(2, ' ', false, Json::error_handler_t::replace);
    File file = create(key);
    file.write(reinterpret_cast<const std::byte*>(text.data()), std::ssize(text), 0);
    file.close();
  }

  /// Also gives it to the list that spares readers a look at every folder.
  void describe_entry(const std::string& path, Json metadata, const Json& attributes, Json& all) const {
    if (storage_.version == 3) {
      metadata["attributes"] = attributes;
      return write_json(path + "/zarr.json", all[path.substr(1)] = metadata);
    }
    for (const auto& [name, contents] :
         {std::pair(metadata.contains("shape") ? "/.zarray" : "/.zgroup", metadata), {"/.zattrs", attributes}})
      write_json(path + name, all[(path + name).substr(1)] = contents);
  }

  Json group_metadata() const {
    return storage_.version == 3 ? Json{{"zarr_format", 3}, {"node_type", "group"}} : Json{{"zarr_format", 2}};
  }

  void describe_array(const Storage& storage, const SavedArray& array, const std::vector<std::string>& dimensions,
                      Json attributes, Json& all) const {
    Json metadata = storage.metadata_of(array);
    (storage.version == 3 ? metadata["dimension_names"] : attributes["_ARRAY_DIMENSIONS"]) = dimensions;
    describe_entry(array.path, metadata, attributes, all);
    for (fs::path group = fs::path(array.path).parent_path(); group != "/"; group = group.parent_path())
      describe_entry(group, group_metadata(), Json::object(), all);
  }

  void write_metadata(const OutputSpec& output, const Provenance& provenance) const {
    Json all;
    Dimensions dimensions(output.arrays, [](const Dimension& dimension) {
      return dimension.name == "zarr.json" ? Dimensions::Place::taken : Dimensions::Place::free;
    });
    for (size_t entry = 0; entry < arrays_.size(); ++entry) {
      const SavedArray& array = output.arrays[entry];
      std::vector<std::string> names = array.annotation.names();
      if (!is_image_)
        std::ranges::transform(dimensions.add(array), names.begin(),
                               [&](size_t own) { return dimensions.all()[own].name; });
      Json attributes = attributes_for(array.annotation);
      attributes["checksum"] = checksums_[entry];
      describe_array(storage_, arrays_[entry], names, attributes, all);
    }
    // The coordinates of an axis are one chunk.
    Storage unsharded = storage_;
    unsharded.shards = {};
    for (const Dimension& dimension : dimensions.all()) {
      if (!dimension.needs_coordinates()) continue;
      const HostArray values = dimension.axis.coordinates(dimension.length);
      const SavedArray array{.name = "",
                             .dtype = values.dtype(),
                             .shape = values.shape(),
                             .chunk = {std::max<Index>(dimension.length, 1)},
                             .path = "/" + dimension.name};
      write_box(unsharded, array, Box::whole(array.shape), values.data());
      describe_array(unsharded, array, {dimension.name}, dimension.attributes(), all);
    }
    describe_entry("/slabflow", group_metadata(), record_of(provenance), all);

    Json attributes = is_image_ ? image_attributes(output, storage_.version) : Json::object();
    attributes["slabflow_format"] = format_version;
    Json root = group_metadata();
    if (storage_.version == 2) {
      describe_entry("", root, attributes, all);
      return write_json("/.zmetadata", {{"zarr_consolidated_format", 1}, {"metadata", all}});
    }
    root["attributes"] = attributes;
    if (!is_image_) root["consolidated_metadata"] = {{"kind", "inline"}, {"must_understand", false}, {"metadata", all}};
    write_json("/zarr.json", root);
  }

  const Communicator& comm_;
  std::string name_;
  fs::path root_;
  bool is_image_;
  Storage storage_;
  std::vector<SavedArray> arrays_;
  std::vector<uint64_t> checksums_;
};

}  // namespace

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<StoreSink>(output, context, false);
}

std::unique_ptr<Sink> create_image(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<StoreSink>(output, context, true);
}

}  // namespace slabflow::zarr
