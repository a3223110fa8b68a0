#pragma once

#include "io/dense_sink.hpp"

namespace slabflow {

/// For a format that needs all its arrays before it can write. They wait in the output's spare file until close().
class SpooledSink : public DenseSink {
 public:
  SpooledSink(const OutputSpec& output, const SinkContext& context)
      : DenseSink(output, SharedFile::spare_of(output, context)),
        spare_(context.spare),
        offsets_(output.arrays.size() + 1, -1) {
    offsets_.back() = 0;
    const std::string recorded = context.comm.broadcast(std::string(context.recorded));
    recorded.copy(reinterpret_cast<char*>(offsets_.data()), offsets_.size() * sizeof(Index));
  }

  void begin(int entry, const SavedArray& array) override {
    if (offsets_[entry] < 0)
      offsets_[entry] = std::exchange(offsets_.back(), offsets_.back() + array.shape.product() * bytes_of(array.dtype));
    elements().place(entry, array, offsets_[entry]);
  }
  std::string record() override {
    elements().sync();
    return {reinterpret_cast<const char*>(offsets_.data()), offsets_.size() * sizeof(Index)};
  }

 protected:
  const std::filesystem::path& spool_path() const { return spare_; }

 private:
  std::filesystem::path spare_;
  /// Where each array waits, and last the end of them all.
  std::vector<Index> offsets_;
};

/// For a format whose file is one short text, which rank 0 makes from the spooled arrays.
class ShortTextSink : public SpooledSink {
 public:
  ShortTextSink(const OutputSpec& output, const SinkContext& context)
      : SpooledSink(output, context), comm_(context.comm), partial_(context.partial) {}

  void close(const OutputSpec& output, const Provenance& /*provenance*/) override {
    elements().sync();
    comm_.on_first_rank([&] { write_file(partial_, text_of(output)); });
  }

 private:
  virtual std::string text_of(const OutputSpec& output) const = 0;

  const Communicator& comm_;
  std::filesystem::path partial_;
};

}  // namespace slabflow
