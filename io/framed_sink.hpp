#pragma once

#include "io/shared_file.hpp"

namespace slabflow {

/// What stands before and after the elements of an array.
struct Frame {
  std::string head;
  std::string tail{};
};

/// Writes a file that is one dense array in a frame.
class FramedSink : public Sink {
 public:
  using Framer = std::function<Frame(const SavedArray&)>;

  FramedSink(const OutputSpec& output, const SinkContext& context, Framer framer)
      : comm_(context.comm), file_(output, context), framer_(std::move(framer)) {}

  void begin(int entry, const SavedArray& array) override;
  void write(int entry, const Box& box, const std::byte* data) override { file_.write(entry, box, data); }
  bool needs_pumping() const override { return file_.needs_pumping(); }
  void pump(StickyError& error) override { file_.pump(error); }
  void end(int /*entry*/, uint64_t /*checksum*/) override {}
  void put(int entry, const SavedArray& array, const HostArray& value, uint64_t checksum) override;
  std::string record() override {
    file_.sync();
    return {};
  }
  void close(const OutputSpec& /*output*/, const Provenance& /*provenance*/) override { file_.sync(); }

 private:
  const Communicator& comm_;
  SharedFile file_;
  Framer framer_;
};

}  // namespace slabflow
