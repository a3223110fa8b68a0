// The graph makes only the samples that the picture shows. They wait in a second file, from which rank 0 draws.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "io/png/picture.hpp"
#include "io/png/png.hpp"
#include "io/shared_file.hpp"

namespace slabflow::png {
namespace {

constexpr Index longest_edge = 1536;

bool is_tree(const OutputSpec& output) { return output.steps.size() == 1 && output.steps[0].is_tree(); }

bool has_labels(const OutputSpec& output) { return output.options.number(labels_option.name, 0) != 0; }

/// The labels are the last array, and an image may come before them. The scalars of their step are left out.
void check_labels(OutputSpec& output) {
  if (!output.steps.empty())
    std::erase_if(output.arrays, [](const SavedArray& array) { return array.name.ends_with(".count"); });
  const SavedArray& labels = output.arrays.back();
  if (is_tree(output) || output.arrays.size() > 2)
    refuse({}, "with 'labels', a .png file shows an array of labels, or an image and then the labels that lie over it");
  if (is_real(labels.dtype))
    refuse({}, "labels are integers and come last, but '{}' is {}", labels.name, name_of(labels.dtype));
  const SavedArray& image = output.arrays[0];
  if (image.shape != labels.shape &&
      !(has_colours(image) && Coords(std::span(image.shape.data(), image.shape.size() - 1)) == labels.shape))
    refuse({}, "'{}' is {}, so it cannot lie over '{}', which is {}", labels.name, describe(labels.shape), image.name,
           describe(image.shape));
}

Index stride_for(const Coords& shape) {
  return std::max<Index>(ceil_div(std::max(shape.back(), shape[std::max(shape.size() - 2, 0)]), longest_edge), 1);
}

/// There may be two arrays of samples, and each has room for the largest picture.
Index offset_of(int entry) { return entry * longest_edge * longest_edge * Index{sizeof(double)}; }

/// All that a checkpoint says of a picture.
constexpr std::string_view in_spare_file = "spare";

/// A checkpoint of release 0.1.0 holds the samples itself: for each array a number of words, and those words.
SinkContext with_samples_in_file(const OutputSpec& output, const SinkContext& context) {
  context.comm.on_first_rank([&] {
    std::string_view recorded = context.recorded == in_spare_file ? "" : context.recorded;
    for (int entry = 0; !recorded.empty(); ++entry) {
      Index count = 0;
      recorded.remove_prefix(recorded.copy(reinterpret_cast<char*>(&count), sizeof(count)));
      const std::string_view words = recorded.substr(0, count * sizeof(Index));
      File file(context.spare, O_WRONLY | O_CREAT, output.path);
      file.write(reinterpret_cast<const std::byte*>(words.data()), std::ssize(words), offset_of(entry));
      file.close();
      recorded.remove_prefix(words.size());
    }
  });
  return context;
}

class PngSink : public Sink {
 public:
  PngSink(const OutputSpec& output, const SinkContext& context)
      : comm_(context.comm),
        partial_(context.partial),
        spare_(context.spare),
        samples_(SharedFile::spare_of(output, with_samples_in_file(output, context))) {}

  void begin(int entry, const SavedArray& array) override { samples_.place(entry, array, offset_of(entry)); }
  void write(int entry, const Box& box, const std::byte* data) override { samples_.write(entry, box, data); }
  bool needs_pumping() const override { return samples_.needs_pumping(); }
  void pump(StickyError& error) override { samples_.pump(error); }
  void end(int /*entry*/, uint64_t /*checksum*/) override {}
  void put(int entry, const SavedArray& array, const HostArray& value, uint64_t /*checksum*/) override {
    begin(entry, array);
    samples_.put_whole(entry, value);
  }

  std::string record() override {
    samples_.sync();
    return std::string(in_spare_file);
  }

  void close(const OutputSpec& output, const Provenance& /*provenance*/) override {
    samples_.sync();
    comm_.on_first_rank([&] {
      const File spare(spare_, O_RDONLY, output.path);
      const auto samples_of = [&](int entry) {
        HostArray samples(output.arrays[entry].dtype, output.arrays[entry].shape);
        spare.read(samples.data(), samples.view().bytes(), offset_of(entry));
        return samples;
      };
      Picture picture{samples_of(0), std::nullopt, 1, 1,
                      output.options.number(colormap_option.name, has_labels(output) ? 1 : 0) == 1};
      if (has_labels(output)) {
        picture.shows_values = output.arrays.size() > 1;
        picture.labels = samples_of(picture.shows_values ? 1 : 0);
      }
      if (is_tree(output)) {
        picture.levels = samples_of(1);
        picture.root_edge = output.steps[0].tile_edge;
        picture.stride = stride_for(output.steps[0].input_shape);
      }
      const std::vector<std::byte> bytes = picture.encoded();
      const File file(partial_, O_WRONLY, output.path);
      file.write(bytes.data(), std::ssize(bytes), 0);
      file.sync();
    });
  }

 private:
  const Communicator& comm_;
  std::filesystem::path partial_;
  std::filesystem::path spare_;
  SharedFile samples_;
};

}  // namespace

void lay_out(OutputSpec& output) {
  if (has_labels(output)) check_labels(output);
  const std::string owner = is_tree(output) ? output.steps[0].name + "." : output.arrays[0].name;
  for (const SavedArray& array : output.arrays) {
    if (has_labels(output) || (is_tree(output) ? array.name.starts_with(owner) : array.name == owner)) continue;
    refuse({}, "a .png file shows one array or one refine step, so '{}' needs a file of its own", array.name);
  }
  const Coords shape = is_tree(output) ? output.steps[0].input_shape : output.arrays[0].shape;
  if (shape.empty() || shape.product() == 0)
    refuse({}, "'{}' is {}, which makes no picture", output.arrays[0].name, describe(shape));
  if (is_tree(output)) output.arrays = {{owner + "image", SLABFLOW_BOOL, {}}, {owner + "level", SLABFLOW_BOOL, {}}};
  const bool is_rgb =
      !is_tree(output) && has_colours(output.arrays[0]) && !(has_labels(output) && output.arrays.back().shape == shape);
  const Coords plane(std::span(shape.data(), shape.size() - (is_rgb ? 1 : 0)));
  std::string selection;
  for (int axis = 0; axis < plane.size(); ++axis) {
    selection +=
        axis + 2 < plane.size() ? fmt::format("{},", plane[axis] / 2) : fmt::format("::{},", stride_for(plane));
  }
  for (SavedArray& array : output.arrays) array.selection = selection;
}

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<PngSink>(output, context);
}

}  // namespace slabflow::png
