#pragma once

#include "io/shared_file.hpp"

namespace slabflow {

/// For a format whose arrays lie densely in one file while they are written. Its begin() places them in elements().
class DenseSink : public Sink {
 public:
  void write(int entry, const Box& box, const std::byte* data) override { elements_.write(entry, box, data); }
  void read_back(int entry, const View& to, StickyError& error) override { elements_.read_back(entry, to, error); }
  bool needs_pumping() const override { return elements_.needs_pumping(); }
  void pump(StickyError& error) override { elements_.pump(error); }
  void end(int /*entry*/, uint64_t /*checksum*/) override {}
  void put(int entry, const SavedArray& array, const HostArray& value, uint64_t /*checksum*/) override {
    begin(entry, array);
    elements_.put_whole(entry, value);
  }

 protected:
  DenseSink(const OutputSpec& output, const SinkContext& context) : elements_(output, context) {}

  SharedFile& elements() { return elements_; }
  const SharedFile& elements() const { return elements_; }

 private:
  SharedFile elements_;
};

}  // namespace slabflow
