// Columns arrive one after another, so they wait in a second temporary file. At the end each rank turns a share of the
// cells into text: once to learn where its text goes, and again to write it.
#include <fcntl.h>
#include <unistd.h>

#include <numeric>

#include "core/base/error.hpp"
#include "io/spooled_sink.hpp"
#include "io/text/cells.hpp"
#include "io/text/preamble.hpp"
#include "io/text/text.hpp"

namespace slabflow::text_file {
namespace {

constexpr Index values_at_once = 1 << 15;

/// The step whose table the file holds, if there is one. Other arrays may stand beside its columns.
const SavedStep* table_of(const OutputSpec& output) {
  if (output.steps.size() != 1) return nullptr;
  const SavedStep& step = output.steps[0];
  return step.has_table || step.has_results({"counts", "edges"}) ? &step : nullptr;
}

/// The axis along the rows, if its coordinates are to be the first column.
const Axis* leading_axis(const OutputSpec& output) {
  if (output.options.number(coordinates_option.name, 0) == 0) return nullptr;
  const auto placed = std::ranges::find_if(output.arrays, [](const SavedArray& array) {
    return !array.shape.empty() && (array.annotation.axes[0].has_coordinates() || array.awaits_length);
  });
  if (placed == output.arrays.end())
    refuse({},
           "'coordinates' is true, but the first axis of '{}' has no coordinates; give the input or this output a "
           "'spacing'",
           output.arrays[0].name);
  return placed->annotation.axes.data();
}

Index width_of(const SavedArray& array) { return array.shape.size() < 2 ? 1 : array.shape.back(); }
Index rows_of(const SavedArray& array) { return array.shape.product() / std::max<Index>(width_of(array), 1); }

/// A histogram has one more edge than it has rows, and each row shows two.
bool holds_edges(const OutputSpec& output, const SavedArray& array) {
  return table_of(output) != nullptr && array.name == table_of(output)->name + ".edges";
}

class TextSink : public SpooledSink {
 public:
  TextSink(const OutputSpec& output, const SinkContext& context, bool is_csv)
      : SpooledSink(output, context), comm_(context.comm), is_csv_(is_csv), output_(output), text_(output, context) {}

  void begin(int entry, const SavedArray& array) override {
    output_.arrays[entry] = array;
    SpooledSink::begin(entry, array);
  }

  void close(const OutputSpec& output, const Provenance& /*provenance*/) override {
    leading_ = leading_axis(output);
    elements().sync();
    const std::string names = is_csv_ ? header() : shape_line();
    const std::vector<Span> spans = lay_out_row();
    const RowBatches batches(comm_, rows_of(output_.arrays[0]) * spans.back().end, values_at_once);
    std::optional<File> columns;
    std::vector<Index> lengths(comm_.size());
    comm_.together([&] {
      columns.emplace(spool_path(), O_RDONLY, output_.path);
      for (Index batch = 0; batch < batches.size(); ++batch)
        lengths[comm_.rank()] += std::ssize(cells(*columns, spans, batches.start(batch), batches.start(batch + 1)));
    });
    comm_.all_reduce(lengths, Combine::sum);
    text_.place(0, {"", SLABFLOW_UINT8, {std::accumulate(lengths.begin(), lengths.end(), std::ssize(names))}}, 0);

    StickyError error;
    const auto put_text = [&](Index at, const std::string& text) {
      text_.put(0, {{at}, {at + std::ssize(text)}}, reinterpret_cast<const std::byte*>(text.data()), error);
      return at + std::ssize(text);
    };
    put_text(0, comm_.rank() == 0 ? names : "");
    Index at = std::accumulate(lengths.begin(), lengths.begin() + comm_.rank(), std::ssize(names));
    for (Index batch = 0; batch < batches.size(); ++batch) {
      std::string text;
      error.attempt([&] { text = cells(*columns, spans, batches.start(batch), batches.start(batch + 1)); });
      at = put_text(at, text);
    }
    comm_.agree(error.error());
    text_.sync();
  }

 private:
  /// The cells of a row that show one array.
  struct Span {
    Index start;
    Index end;
  };

  /// The columns of a table that stands alone are named without their step.
  std::string header() const {
    std::string text = leading_ == nullptr ? "" : cell_of(leading_->name.empty() ? "coordinate" : leading_->name);
    const SavedStep* table = table_of(output_);
    const bool is_alone = table != nullptr && std::ranges::all_of(output_.arrays, [&](const SavedArray& array) {
                            return array.name.starts_with(table->name + ".");
                          });
    for (const SavedArray& array : output_.arrays) {
      const std::string name =
          array.path.empty() ? array.name.substr(is_alone ? table->name.size() + 1 : 0) : array.path.substr(1);
      if (array.shape.size() < 2) text += holds_edges(output_, array) ? "low,high," : cell_of(name);
      for (Index column = 0; array.shape.size() == 2 && column < array.shape[1]; ++column)
        text += cell_of(fmt::format("{}_{}", name, column));
    }
    text.back() = '\n';
    return text;
  }

  std::string shape_line() const {
    const Coords& shape = output_.arrays[0].shape;
    return shape.size() > 2 ? fmt::format("{}{}\n", shape_comment, describe(shape)) : "";
  }

  std::vector<Span> lay_out_row() const {
    std::vector<Span> spans;
    for (const SavedArray& array : output_.arrays) {
      const Index start = spans.empty() ? 0 : spans.back().end;
      spans.push_back({start, start + width_of(array) + (is_csv_ && holds_edges(output_, array) ? 1 : 0)});
    }
    return spans;
  }

  /// The text of some cells, which are counted through all rows, since one row may be too long to hold.
  std::string cells(const File& columns, const std::vector<Span>& spans, Index first, Index end) const {
    if (first == end) return {};
    const Index row_length = spans.back().end;
    std::vector<std::pair<HostArray, Index>> arrays;  // each with the flat index of its first element
    for (int entry = 0; entry < std::ssize(spans); ++entry) {
      const Index width = width_of(output_.arrays[entry]);
      const auto elements_before = [&](Index cell) {
        return cell / row_length * width + std::clamp<Index>(cell % row_length - spans[entry].start, 0, width);
      };
      const Index from = elements_before(first);
      const Index shared = spans[entry].end - spans[entry].start - width;
      arrays.emplace_back(elements().read_flat(columns, entry, from, elements_before(end) + shared - from), from);
    }
    std::string text;
    for (Index row = first / row_length; row * row_length < end; ++row) {
      const Index row_start = row * row_length;
      if (leading_ != nullptr && row_start >= first) {
        const HostArray* listed = leading_->listed.get();
        listed != nullptr ? append_value(text, *listed, row, true)
                          : append_value(text, HostArray::scalar(leading_->coordinate(row)), 0, true);
      }
      for (size_t entry = 0; entry < spans.size(); ++entry) {
        const auto& [values, from] = arrays[entry];
        const Index shift = row * width_of(output_.arrays[entry]) - from - row_start - spans[entry].start;
        const Index stop = std::min(end, row_start + spans[entry].end);
        for (Index cell = std::max(first, row_start + spans[entry].start); cell < stop; ++cell)
          append_value(text, values, cell + shift, is_csv_);
      }
      if (row_start + row_length <= end) text.back() = '\n';
    }
    return text;
  }

  const Communicator& comm_;
  bool is_csv_;
  OutputSpec output_;
  const Axis* leading_ = nullptr;  ///< the axis whose coordinates begin each row; set only during close()
  SharedFile text_;
};

}  // namespace

void lay_out_csv(OutputSpec& output) {
  if (!output.compared.empty()) return;
  // The scalars of a table are no columns of it.
  for (const SavedStep& step : output.steps) {
    std::erase_if(output.arrays, [&](const SavedArray& array) {
      return step.has_table && array.shape.empty() && array.name.starts_with(step.name + ".");
    });
  }
  leading_axis(output);
  const SavedArray& first = output.arrays[0];
  for (const SavedArray& array : output.arrays) {
    if (array.shape.size() > 2 || (array.shape.size() == 2 && array.shape[1] == 0))
      refuse({},
             "'{}' has the shape {}, which cannot be written as the columns of a .csv file; that needs at most two "
             "axes, and at least one column",
             array.name, describe(array.shape));
    // Two lengths that depend on data may be found one after the other.
    if (array.bound && first.bound && array.awaits_length != first.awaits_length) continue;
    if (array.shape.empty() == first.shape.empty() &&
        rows_of(array) - (holds_edges(output, array) ? 1 : 0) == rows_of(first))
      continue;
    refuse({}, "a .csv file holds scalars, arrays of one length, or one table, but '{}' is {} and '{}' is {}{}",
           first.name, describe(first.shape), array.name, describe(array.shape),
           output.steps.empty() ? "" : "; name the results that you want one by one");
  }
}

std::unique_ptr<Sink> create_csv(const OutputSpec& output, const SinkContext& context) {
  if (!output.compared.empty()) return create_sweep_table(output, context);
  return std::make_unique<TextSink>(output, context, true);
}

std::unique_ptr<Sink> create_plain(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<TextSink>(output, context, false);
}

}  // namespace slabflow::text_file
