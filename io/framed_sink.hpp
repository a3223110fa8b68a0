#pragma once

#include "io/dense_sink.hpp"

namespace slabflow {

/// What stands before and after the elements of an array.
struct Frame {
  std::string head;
  std::string tail{};
};

/// Writes a file that is one dense array in a frame.
class FramedSink : public DenseSink {
 public:
  using Framer = std::function<Frame(const SavedArray&)>;

  FramedSink(const OutputSpec& output, const SinkContext& context, Framer framer)
      : DenseSink(output, context), comm_(context.comm), framer_(std::move(framer)) {}

  void begin(int entry, const SavedArray& array) override;
  std::string record() override {
    elements().sync();
    return {};
  }
  void close(const OutputSpec& /*output*/, const Provenance& /*provenance*/) override { elements().sync(); }

 private:
  const Communicator& comm_;
  Framer framer_;
};

}  // namespace slabflow
