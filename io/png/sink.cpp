// The graph makes only the samples that the picture shows. They wait in a second file, from which rank 0 draws.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "io/dense_sink.hpp"
#include "io/png/panel.hpp"
#include "io/png/picture.hpp"
#include "io/png/png.hpp"
#include "io/png/sheet.hpp"

namespace slabflow::png {
namespace {

/// A small array is enlarged by a whole factor, up to this many pixels.
constexpr Index enlarged_edge = 1024;

/// Each array of samples has room for the largest picture.
Index offset_of(int entry) { return entry * longest_edge * longest_edge * Index{sizeof(double)}; }

/// A checkpoint holds only this word for a picture, since the samples are in the spare file.
constexpr std::string_view in_spare_file = "spare";

/// A checkpoint of release 0.1.0 holds the samples itself: for each array a number of words, and those words. This
/// moves them to the spare file.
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

class PngSink : public DenseSink {
 public:
  PngSink(const OutputSpec& output, const SinkContext& context)
      : DenseSink(output, SharedFile::spare_of(output, with_samples_in_file(output, context))),
        comm_(context.comm),
        partial_(context.partial),
        spare_(context.spare) {}

  void begin(int entry, const SavedArray& array) override { elements().place(entry, array, offset_of(entry)); }

  std::string record() override {
    elements().sync();
    return std::string(in_spare_file);
  }

  void close(const OutputSpec& output, const Provenance& /*provenance*/) override {
    elements().sync();
    comm_.on_first_rank([&] {
      const File spare(spare_, O_RDONLY, output.path);
      const auto samples_of = [&](int entry) {
        HostArray samples(output.arrays[entry].dtype, output.arrays[entry].shape);
        spare.read(samples.data(), samples.view().bytes(), offset_of(entry));
        return samples;
      };
      std::vector<Picture> pictures;
      for (int entry = 0; const Panel& panel : panels_of(output)) {
        const bool is_gray = panel.options.number(colormap_option.name, panel.has_labels() ? 1 : 0) == 1;
        Picture& picture = pictures.emplace_back(Picture{samples_of(entry), ValueScale(panel.options), is_gray});
        if (panel.has_labels()) {
          picture.shows_values = panel.arrays.size() > 1;
          picture.labels = samples_of(entry + (picture.shows_values ? 1 : 0));
        }
        if (panel.is_tree()) picture.tree = {samples_of(entry + 1), panel.steps[0].tile_edge, panel.tree_stride()};
        entry += static_cast<int>(panel.arrays.size());
      }
      const std::vector<std::byte> bytes =
          (output.compared.empty() ? pictures[0].drawn(shown_range(pictures), enlarged_edge)
                                   : sheet_of(pictures, output.compared, panels_of(output)[0].most_samples))
              .encoded();
      const File file(partial_, O_WRONLY, output.path);
      file.write(bytes.data(), std::ssize(bytes), 0);
      file.sync();
    });
  }

 private:
  const Communicator& comm_;
  std::filesystem::path partial_;
  std::filesystem::path spare_;
};

}  // namespace

FormatSchema output_options() {
  return {colormap_option, labels_option, ValueScale::range_option, ValueScale::scale_option, plane_option};
}

void lay_out(OutputSpec& output) {
  std::vector<Panel> panels = panels_of(output);
  output.arrays.clear();
  for (Panel& panel : panels) {
    panel.lay_out();
    std::ranges::copy(panel.arrays, std::back_inserter(output.arrays));
  }
}

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<PngSink>(output, context);
}

}  // namespace slabflow::png
