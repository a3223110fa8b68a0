// All ranks write a plain file at once. Pages that are compressed, or get a file each, first wait in a spare file.
#include <fcntl.h>

#include <numeric>

#include "core/base/text.hpp"
#include "io/storage_options.hpp"
#include "io/tiff/directories.hpp"
#include "io/tiff/tiff.hpp"

namespace slabflow::tif {
namespace {

/// The number of pages is limited because their directories are made in memory.
constexpr Index most_pages = 1 << 22;
constexpr Index most_files = 1 << 20;
constexpr Index strip_bytes = 256 << 10;

Index pages_of(const SavedArray& array) { return array.shape.product() / form_of(array).shape().product(); }
bool is_ome(const OutputSpec& output) { return lower_case(output.path.stem().extension().string()) == ".ome"; }

void check_shape(const SavedArray& array) {
  const PageForm form = form_of(array);
  if (array.shape.product() == 0)
    refuse({}, "'{}' has the shape {}, but a TIFF file cannot hold an empty image", array.name, describe(array.shape));
  if (std::max(form.height, form.width) > highest<uint32_t> || pages_of(array) > most_pages)
    refuse({}, "'{}' has the shape {}, which needs more or larger pages than a TIFF file can have; use .h5 or .npy",
           array.name, describe(array.shape));
}

/// One page of an array, with the axes that it has there.
SavedArray page_of(const SavedArray& array) {
  SavedArray page = array;
  page.shape = form_of(array).shape();
  std::vector<Axis>& axes = page.annotation.axes;
  axes.erase(axes.begin(), axes.end() - std::min<Index>(page.shape.size(), std::ssize(axes)));
  axes.resize(page.shape.size());
  return page;
}

/// Gives the output the name of its first page, and the other pages their own.
void number_pages(OutputSpec& output) {
  const std::string name = output.path.filename();
  const size_t begin = name.find("{index");
  const size_t end = name.find('}', begin);
  if (end == std::string::npos) return;
  const std::string form = name.substr(begin + 6, end - begin - 6);
  const std::string digits = form.empty() ? "0" : form.substr(1, form.size() - (form.ends_with('d') ? 2 : 1));
  const std::optional<HostArray> width = parse_number(digits);
  if ((!form.empty() && form[0] != ':') || !digits.starts_with('0') || !width || width->get<Index>() > 20)
    refuse({}, "to number a series of files, write {{index}} in the name, or {{index:04}} for four digits");
  const SavedArray& array = output.arrays[0];
  if (array.bound || pages_of(array) > most_files)
    refuse({}, "the number of files must be known before the run, and be at most 2^20, but '{}' is {}", array.name,
           describe(array.shape));
  const auto name_of_page = [&](Index page) {
    return fmt::format("{}{:0{}}{}", name.substr(0, begin), page, std::max(width->get<int>(), 1), name.substr(end + 1));
  };
  output.path.replace_filename(name_of_page(0));
  for (Index page = 1; page < pages_of(array); ++page) output.companions.push_back(name_of_page(page));
}

bool has_file_for_each_page(const OutputSpec& output) { return !output.companions.empty(); }

class StagedSink : public DenseSink {
 public:
  StagedSink(const OutputSpec& output, const SinkContext& context)
      : DenseSink(output, SharedFile::spare_of(output, context)),
        comm_(context.comm),
        partial_(context.partial),
        spare_(context.spare),
        compression_(compression_of(output)),
        file_(output, context) {}

  void begin(int entry, const SavedArray& array) override { elements().place(entry, array, 0); }
  std::string record() override {
    elements().sync();
    return "spare";
  }

  void close(const OutputSpec& output, const Provenance& /*provenance*/) override {
    elements().sync();
    form_ = form_of(output.arrays[0]);
    row_bytes_ = form_.width * form_.samples * form_.bits / 8;
    // Readers take a plain page of one strip in one piece.
    rows_ = compression_.method == Compression::none ? form_.height
                                                     : std::clamp<Index>(strip_bytes / row_bytes_, 1, form_.height);
    has_file_for_each_page(output) ? write_files(output) : write_one_file(output);
    file_.sync();
  }

 private:
  Index strips_in_page() const { return ceil_div(form_.height, rows_); }

  /// Gives the bytes of some strips, which are counted through all pages, and notes their lengths.
  std::string encoded(const File& waiting, Index first, std::span<Index> lengths) const {
    std::string all;
    for (Index strip = first; strip < first + std::ssize(lengths); ++strip) {
      const Index top = strip % strips_in_page() * rows_;
      HostArray rows(SLABFLOW_UINT8, {std::min(rows_, form_.height - top) * row_bytes_});
      waiting.read(rows.data(), rows.shape()[0], (strip / strips_in_page() * form_.height + top) * row_bytes_);
      const std::vector<std::byte> bytes = encode_chunk(rows.view(), rows.shape(), compression_, Container::tiff);
      all.append(reinterpret_cast<const char*>(bytes.data()), lengths[strip - first] = std::ssize(bytes));
    }
    return all;
  }

  /// The ranks take turns in rounds. In each they compress a few strips, and then learn where those go.
  void write_one_file(const OutputSpec& output) {
    constexpr Index strips_at_once = 16;
    Strips strips{rows_, std::vector<Index>(pages_of(output.arrays[0]) * strips_in_page()), true};
    std::optional<File> waiting;
    comm_.together([&] { waiting.emplace(spare_, O_RDONLY, output.path); });
    StickyError error;
    Index end = head_bytes;
    for (Index first = 0; first < std::ssize(strips.bytes); first += strips_at_once * comm_.size()) {
      const std::span round =
          std::span(strips.bytes)
              .subspan(first, std::min(strips_at_once * comm_.size(), std::ssize(strips.bytes) - first));
      const Index own = std::min(strips_at_once * comm_.rank(), std::ssize(round));
      std::string bytes;
      error.attempt([&] {
        bytes = encoded(*waiting, first + own, round.subspan(own, std::min(strips_at_once, std::ssize(round) - own)));
      });
      comm_.all_reduce(round, Combine::sum);
      const Index at = std::reduce(round.begin(), round.begin() + own);
      const Index total = std::reduce(round.begin(), round.end());
      file_.place(0, {"", SLABFLOW_UINT8, {total}}, std::exchange(end, end + total));
      file_.put(0, {{at}, {at + std::ssize(bytes)}}, reinterpret_cast<const std::byte*>(bytes.data()), error);
      comm_.agree(error.error());
    }
    Frame frame;
    comm_.on_first_rank([&] { frame = frame_of(form_, strips, description_of(output.arrays[0], is_ome(output))); });
    file_.put_frame(frame.head, frame.tail, end);
  }

  void write_files(const OutputSpec& output) const {
    const Description description = description_of(page_of(output.arrays[0]), is_ome(output));
    const std::filesystem::path folder = SinkContext::companions_beside(partial_);
    const RowBatches pages(comm_, pages_of(output.arrays[0]), 1);
    comm_.together([&] {
      make_folders(folder);
      const File waiting(spare_, O_RDONLY, output.path);
      for (Index page = pages.start(0); page < pages.start(pages.size()); ++page) {
        Strips strips{rows_, std::vector<Index>(strips_in_page()), compression_.method != Compression::none};
        const std::string bytes = encoded(waiting, page * strips_in_page(), strips.bytes);
        const Frame frame = frame_of(form_, strips, description);
        write_file(page == 0 ? partial_ : folder / output.companions[page - 1], frame.head + bytes + frame.tail);
      }
    });
  }

  const Communicator& comm_;
  std::filesystem::path partial_;
  std::filesystem::path spare_;
  Compression compression_;
  SharedFile file_;
  PageForm form_;
  Index row_bytes_ = 0;
  Index rows_ = 0;  ///< of a strip
};

}  // namespace

FormatSchema output_options() {
  return {{.name = "compression", .kind = SLABFLOW_OPTION_CHOICE, .choices = "none gzip"},
          {.name = "level", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 1},
          SharedFile::write_option};
}

void lay_out(OutputSpec& output) {
  const SavedArray& array = output.arrays[0];
  check_shape(array);
  output.arrays[0].encoding_cost = encoding_cost_of(compression_of(output));
  number_pages(output);
  if (std::string loss = description_of(has_file_for_each_page(output) ? page_of(array) : array, is_ome(output)).loss;
      !loss.empty())
    output.warnings.push_back(std::move(loss));
  if (bytes_of(array.dtype) < 8) return;
  output.warnings.push_back(
      fmt::format("'{}' is {}, and ImageJ does not open such a TIFF; for ImageJ, give the step dtype: float32",
                  array.name, name_of(array.dtype)));
}

std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) {
  if (has_file_for_each_page(output) || compression_of(output).method != Compression::none)
    return std::make_unique<StagedSink>(output, context);
  return std::make_unique<FramedSink>(output, context, [as_ome = is_ome(output)](const SavedArray& array) {
    check_shape(array);
    const PageForm form = form_of(array);
    const Strips strips{form.height, std::vector(pages_of(array), form.shape().product() * bytes_of(array.dtype))};
    return frame_of(form, strips, description_of(array, as_ome));
  });
}

}  // namespace slabflow::tif
