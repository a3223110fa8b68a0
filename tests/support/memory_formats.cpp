#include "tests/support/memory_formats.hpp"

#include <fmt/format.h>

#include <iterator>
#include <sstream>

namespace slabflow::test {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(const HostArray& array) : array_(array) {
    info_.dtype = array.dtype();
    info_.shape = array.shape();
    info_.chunk = Coords::filled(array.shape().size(), 1);
  }

  const SourceInfo& info() const override { return info_; }

  void read(const Region& region, std::byte* to) const override {
    copy_on_host(region.within(array_.view()), View::dense(to, array_.dtype(), Box::whole(region.count)));
  }

 private:
  const HostArray& array_;
  SourceInfo info_;
};

class MemorySink : public Sink {
 public:
  MemorySink(const SinkContext& context, Arrays& saved)
      : comm_(context.comm), saved_(saved), recorded_(comm_.broadcast(std::string(context.recorded))) {}

  void begin(int entry, const SavedArray& array) override {
    open_[entry] = &(saved_[array.name] = HostArray(array.dtype, array.shape));
    std::istringstream lines(recorded_);
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      if (int own = 0; words >> own && own == entry)
        std::copy(std::istream_iterator<Index>(words), {}, open_[entry]->words().begin());
    }
  }
  /// A line for each array, with its entry and its words. Later lines count.
  std::string record() override {
    std::string lines = recorded_;
    for (const auto& [entry, array] : open_) {
      comm_.all_reduce(array->words(), Combine::bitwise_or);
      lines += fmt::format("{} {}\n", entry, fmt::join(array->words(), " "));
    }
    return lines;
  }
  void write(int entry, const Box& box, const std::byte* data) override {
    const View whole = open_.at(entry)->view();
    copy_on_host(View::dense(const_cast<std::byte*>(data), whole.dtype, box), whole.at(box));
  }
  void read_back(int entry, const View& to, StickyError& /*error*/) override {
    if (!to.box.empty()) copy_on_host(open_.at(entry)->view().at(to.box), to);
  }
  void end(int entry, uint64_t /*checksum*/) override {
    comm_.all_reduce(open_.at(entry)->words(), Combine::bitwise_or);
  }
  void put(int /*entry*/, const SavedArray& array, const HostArray& value, uint64_t /*checksum*/) override {
    saved_[array.name] = value;
  }
  void close(const OutputSpec& /*output*/, const Provenance& /*provenance*/) override {}

 private:
  const Communicator& comm_;
  Arrays& saved_;
  std::string recorded_;
  std::map<int, HostArray*> open_;
};

}  // namespace

std::shared_ptr<Source> MemoryFormats::open(const InputAddress& address, const Team& /*team*/) const {
  return std::make_shared<MemorySource>(inputs_.at(address.file));
}

std::unique_ptr<Sink> MemoryFormats::create(const OutputSpec& /*output*/, const SinkContext& context) const {
  return std::make_unique<MemorySink>(context, saved_);
}

}  // namespace slabflow::test
