#include <fcntl.h>

#include "io/spooled_sink.hpp"
#include "io/text/cells.hpp"
#include "io/text/text.hpp"

namespace slabflow::text_file {
namespace {

/// Puts an apostrophe before a text that a spreadsheet would take for a formula.
std::string defused(const std::string& value) {
  return value.find_first_of("=+-@") == 0 && !parse_number(value) ? "'" + value : value;
}

class SweepTable : public ShortTextSink {
 public:
  using ShortTextSink::ShortTextSink;

 private:
  /// A step may be a scalar at some points only, and has empty cells at the others.
  std::string text_of(const OutputSpec& output) const override {
    std::vector<std::string> columns;
    std::map<std::string, int> entries;
    for (const SavedArray& array : output.arrays) {
      entries.emplace(array.name, entries.size());
      const std::string own = array.name.substr(array.name.find('/') + 1);
      if (std::ranges::count(columns, own) == 0) columns.push_back(own);
    }
    std::string text;
    for (const auto& [name, value] : output.compared[0]) text += cell_of(name);
    for (const std::string& name : columns) text += cell_of(name);
    text.back() = '\n';
    const File file(spool_path(), O_RDONLY, output.path);
    for (const SweepPoint& point : output.compared) {
      for (const auto& [name, value] : point) text += cell_of(defused(value));
      for (const std::string& name : columns) {
        const auto entry = entries.find(point.prefix() + name);
        if (entry == entries.end()) text += ',';
        if (entry != entries.end()) append_value(text, elements().read_flat(file, entry->second, 0, 1), 0, true);
      }
      text.back() = '\n';
    }
    return text;
  }
};

}  // namespace

std::unique_ptr<Sink> create_sweep_table(const OutputSpec& output, const SinkContext& context) {
  return std::make_unique<SweepTable>(output, context);
}

}  // namespace slabflow::text_file
