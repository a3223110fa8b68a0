// How core writes files. The formats are in io/.
#pragma once

#include <memory>

#include "core/base/host_array.hpp"
#include "core/base/output.hpp"
#include "core/base/source.hpp"
#include "core/comm/communicator.hpp"
#include "core/comm/write_budget.hpp"

namespace slabflow {

/// Where a result came from.
struct Provenance {
  using Texts = std::vector<std::pair<std::string, std::string>>;
  struct Input {
    std::string name;
    std::string dataset;
    std::vector<std::filesystem::path> files;
    DType dtype = SLABFLOW_BOOL;
    Coords shape;
  };
  std::string job;
  Texts params;
  std::vector<Input> inputs;
  std::string backend;
  int ranks = 1;
  std::vector<std::pair<std::string, double>> seconds;
};

/// One output file while it is being written. Arrays are named by their position in the OutputSpec.
/// Collective methods throw only AgreedError.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Collective. Comes before the array's first write, once its shape is known.
  virtual void begin(int entry, const SavedArray& array) = 0;
  /// Takes a dense box, which is made of whole chunks if the array has any. Many threads may call it at once.
  virtual void write(int entry, const Box& box, const std::byte* data) = 0;
  /// Collective, before any write. Fills a dense box with what an earlier run wrote there. The box is made of whole
  /// chunks if the array has any, and is empty on a rank that wants nothing.
  virtual void read_back(int entry, const View& to, StickyError& error) = 0;

  /// Whether write() only queues, and may block until pump() is called.
  virtual bool needs_pumping() const { return false; }
  /// Collective. Writes what is queued on all ranks, or drops it after an error.
  virtual void pump(StickyError& /*error*/) {}

  /// Collective. Comes after the array's last write and a pump.
  virtual void end(int entry, uint64_t checksum) = 0;
  /// Collective. Writes a small array that every rank holds, in place of begin, write and end.
  virtual void put(int entry, const SavedArray& array, const HostArray& value, uint64_t checksum) = 0;
  /// Collective, between writes and after a pump. Puts all that was written on the disk, and gives rank 0 what a later
  /// run needs to go on from here, whatever happens to the file meanwhile. That run calls begin and end again.
  virtual std::string record() = 0;
  /// Collective. `output` has the shapes that were found. When it returns, the file is complete and on the disk.
  virtual void close(const OutputSpec& output, const Provenance& provenance) = 0;
};

struct SinkContext {
  const Communicator& comm;
  std::filesystem::path
      partial;                  ///< the file or folder to write, which exists; messages use the name in the OutputSpec
  std::filesystem::path spare;  ///< a name for a second file, which lasts until the first is complete
  WriteBudget& budget;
  /// A job may have any number of outputs. Only the first few keep their descriptors between writes, and fewer still a
  /// library's caches. These are the same on every rank.
  bool keeps_descriptors = true;
  bool keeps_caches = true;
  /// On rank 0, what record() gave the run that this one continues. Empty for a fresh file.
  std::string_view recorded{};

  /// The folder in which an output's companions wait under their own names. The sink makes it.
  static std::filesystem::path companions_beside(const std::filesystem::path& partial) {
    return partial.parent_path() / "companions";
  }
};

class Formats : public SourceOpener, public OutputChecker {
 public:
  /// Collective.
  virtual std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context) const = 0;
};

}  // namespace slabflow
