// The graph makes only the samples that the picture shows. Ranks put theirs together, and rank 0 draws.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "io/png/picture.hpp"
#include "io/png/png.hpp"

namespace slabflow::png {
namespace {

constexpr Index longest_edge = 1536;

bool is_tree(const OutputSpec& output) { return output.steps.size() == 1 && output.steps[0].operation == "refine"; }

Index stride_for(const Coords& shape) {
  return std::max<Index>(ceil_div(std::max(shape.back(), shape[std::max(shape.size() - 2, 0)]), longest_edge), 1);
}

class PngSink : public Sink {
 public:
  explicit PngSink(const SinkContext& context) : comm_(context.comm), partial_(context.partial) {
    std::string_view recorded = context.recorded;
    for (std::vector<Index>& words : recorded_) {
      Index count = 0;
      recorded.remove_prefix(recorded.copy(reinterpret_cast<char*>(&count), sizeof(count)));
      words.resize(count);
      if (count > 0)
        recorded.remove_prefix(recorded.copy(reinterpret_cast<char*>(words.data()), count * sizeof(Index)));
    }
  }

  void begin(int entry, const SavedArray& array) override {
    comm_.together([&] {
      samples_.at(entry) = HostArray(array.dtype, array.shape);
      if (!recorded_.at(entry).empty()) samples_.at(entry).words() = std::exchange(recorded_.at(entry), {});
    });
  }
  void write(int entry, const Box& box, const std::byte* data) override {
    const View whole = samples_.at(entry).view();
    copy_on_host(View::dense(const_cast<std::byte*>(data), whole.dtype, box), whole.at(box));
  }
  void end(int entry, uint64_t /*checksum*/) override {
    comm_.all_reduce(samples_.at(entry).words(), Combine::bitwise_or);
  }
  void put(int entry, const SavedArray& /*array*/, const HostArray& value, uint64_t /*checksum*/) override {
    samples_.at(entry) = value;
  }

  std::string record() override {
    std::string bytes;
    for (size_t i = 0; i < samples_.size(); ++i) {
      comm_.all_reduce(samples_.at(i).words(), Combine::bitwise_or);
      const std::vector<Index>& words = recorded_.at(i).empty() ? samples_.at(i).words() : recorded_.at(i);
      const Index count = std::ssize(words);
      bytes.append(reinterpret_cast<const char*>(&count), sizeof(count));
      bytes.append(reinterpret_cast<const char*>(words.data()), count * sizeof(Index));
    }
    return bytes;
  }

  void close(const OutputSpec& output, const Provenance& /*provenance*/) override {
    comm_.together([&] {
      if (comm_.rank() != 0) return;
      Picture picture{std::move(samples_[0]), std::nullopt, 1, 1, output.gray};
      if (is_tree(output)) {
        picture.levels = std::move(samples_[1]);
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
  std::array<HostArray, 2> samples_;
  /// An earlier run's samples, until their array begins.
  std::array<std::vector<Index>, 2> recorded_;
};

}  // namespace

void lay_out(OutputSpec& output) {
  const std::string owner = is_tree(output) ? output.steps[0].name + "." : output.arrays[0].name;
  for (const SavedArray& array : output.arrays) {
    if (is_tree(output) ? array.name.starts_with(owner) : array.name == owner) continue;
    refuse({}, "a .png file shows one array or one refine step, so '{}' needs a file of its own", array.name);
  }
  const Coords shape = is_tree(output) ? output.steps[0].input_shape : output.arrays[0].shape;
  if (shape.empty() || shape.product() == 0)
    refuse({}, "'{}' is {}, which makes no picture", output.arrays[0].name, describe(shape));
  if (is_tree(output)) output.arrays = {{owner + "image", SLABFLOW_BOOL, {}}, {owner + "level", SLABFLOW_BOOL, {}}};
  const bool is_rgb = !is_tree(output) && has_colours(output.arrays[0]);
  const Coords plane(std::span(shape.data(), shape.size() - (is_rgb ? 1 : 0)));
  std::string selection;
  for (int axis = 0; axis < plane.size(); ++axis) {
    selection +=
        axis + 2 < plane.size() ? fmt::format("{},", plane[axis] / 2) : fmt::format("::{},", stride_for(plane));
  }
  for (SavedArray& array : output.arrays) array.selection = selection;
}

std::unique_ptr<Sink> create(const OutputSpec& /*output*/, const SinkContext& context) {
  return std::make_unique<PngSink>(context);
}

}  // namespace slabflow::png
