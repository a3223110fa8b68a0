// Writes one HDF5 file from many ranks. Rank 0 makes the structure. Every rank writes its own boxes of plain arrays;
// chunks are encoded where they are made, and sent to rank 0, since only the library knows where they go.
#pragma once

#include "io/hdf5/result_file.hpp"
#include "io/shared_file.hpp"

namespace slabflow::hdf5 {

class FileSink : public Sink {
 public:
  FileSink(const OutputSpec& output, const SinkContext& context, Flavour flavour);

  void begin(int entry, const SavedArray& array) override;
  void write(int entry, const Box& box, const std::byte* data) override;
  void read_back(int entry, const View& to, StickyError& error) override;
  bool needs_pumping() const override { return open_chunked_ > 0 || elements_->needs_pumping(); }
  void pump(StickyError& error) override;
  void end(int entry, uint64_t checksum) override;
  void put(int entry, const SavedArray& array, const HostArray& value, uint64_t checksum) override;
  std::string record() override;
  void close(const OutputSpec& output, const Provenance& provenance) override;

 protected:
  const Communicator& comm() const { return comm_; }
  SharedFile& elements() { return *elements_; }
  const SavedArray& array(int entry) const { return arrays_.at(entry); }

  /// Collective.
  void on_first_rank(const std::function<void(ResultFile&)>& body);

 private:
  /// Collective. Rank 0 reads the chunks of each rank's box, and gives them to that rank as they are stored.
  std::vector<std::vector<std::byte>> stored_chunks(int entry, const Box& box, StickyError& error);
  void pump_chunks(StickyError& error);

  const Communicator& comm_;
  std::map<int, SavedArray> arrays_;
  Compression compression_;
  int open_chunked_ = 0;
  std::optional<ResultFile> structure_;
  std::optional<SharedFile> elements_;
  WriteQueue chunks_;
};

}  // namespace slabflow::hdf5
