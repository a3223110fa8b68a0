#pragma once

#include "io/shared_file.hpp"

namespace slabflow {

/// For a format that needs all its arrays before it can write. They wait in the output's spare file until close().
class SpooledSink : public Sink {
 public:
  SpooledSink(const OutputSpec& output, const SinkContext& context)
      : spare_(context.spare), spool_(SharedFile::spare_of(output, context)), offsets_(output.arrays.size() + 1, -1) {
    offsets_.back() = 0;
    const std::string recorded = context.comm.broadcast(std::string(context.recorded));
    recorded.copy(reinterpret_cast<char*>(offsets_.data()), offsets_.size() * sizeof(Index));
  }

  void begin(int entry, const SavedArray& array) override {
    if (offsets_[entry] < 0)
      offsets_[entry] = std::exchange(offsets_.back(), offsets_.back() + array.shape.product() * bytes_of(array.dtype));
    spool_.place(entry, array, offsets_[entry]);
  }
  std::string record() override {
    spool_.sync();
    return {reinterpret_cast<const char*>(offsets_.data()), offsets_.size() * sizeof(Index)};
  }
  void write(int entry, const Box& box, const std::byte* data) override { spool_.write(entry, box, data); }
  bool needs_pumping() const override { return spool_.needs_pumping(); }
  void pump(StickyError& error) override { spool_.pump(error); }
  void end(int /*entry*/, uint64_t /*checksum*/) override {}
  void put(int entry, const SavedArray& array, const HostArray& value, uint64_t /*checksum*/) override {
    begin(entry, array);
    spool_.put_whole(entry, value);
  }

 protected:
  SharedFile& spool() { return spool_; }
  const SharedFile& spool() const { return spool_; }
  const std::filesystem::path& spool_path() const { return spare_; }

 private:
  std::filesystem::path spare_;
  SharedFile spool_;
  /// Where each array waits, and last the end of them all.
  std::vector<Index> offsets_;
};

}  // namespace slabflow
