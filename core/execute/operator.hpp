// Calls into a plugin's operation, with its late options known.
#pragma once

#include "core/data/table.hpp"
#include "core/device/device.hpp"
#include "core/graph/graph.hpp"
#include "slabflow/private/keyed.hpp"

namespace slabflow {

/// What one thread brings to a kernel.
struct ThreadResources {
  Device& device;
  Mover& mover;
  Queue& queue;
  std::byte* workspace = nullptr;
};

/// Its const methods may be called from many threads at once. The node must outlive it.
class Operator {
 public:
  Operator(const Node& node, const Values& values);

  const slabflow_signature& signature() const { return prepared_.signature; }
  /// The bits of a window's `cval` in this type.
  AtEnds<Index> constants(DType dtype) const;

  /// For the pattern SLABFLOW_KEYED. It keeps the operation's instance alive.
  std::shared_ptr<const KeyedOperation> keyed() const {
    return {prepared_.instance, static_cast<const KeyedOperation*>(prepared_.unstable.keyed)};
  }
  /// The keys that this box of a result of keyed state reads.
  KeyRange keys_for(const Box& box) const;
  /// Later calls emit into keyed state, or read it.
  void emit_to(RowEmitter& emitter) { emitter_ = &emitter; }
  void read_from(std::shared_ptr<const RowReader> reader) { reader_ = std::move(reader); }
  /// Later calls add to this summary or read it. Without one, they go to the CPU.
  void use_summary(const Summary* summary) { summary_ = summary; }
  /// These two call KeyedOperation's methods of the same names on the summary in use.
  void spill(const ThreadResources& at) const;
  std::optional<Index> finish_summary(const ThreadResources& at) const;

  /// `shapes` are those of the whole inputs.
  void compute(const ThreadResources& at, std::span<const View> inputs, std::span<const Coords> shapes,
               const View& output) const;

  /// What a tile has added to a table.
  struct Emitted {
    std::vector<RowRun> runs;
    std::array<void*, SLABFLOW_MAX_RESULTS> columns{};
  };
  Emitted reduce(const ThreadResources& at, std::span<const View> inputs, Index* state, const Index* carry) const;

  /// The value of each word of a state that has seen nothing.
  Index identity() const;
  void merge(Index* into, const Index* from) const;
  /// Ends the round. In the last one, it gives every result that is neither a column nor dense; the others are empty.
  std::vector<HostArray> finish(const Index* state, Index* carry, std::vector<std::string>& notes) const;

 private:
  void run(const ThreadResources& at, std::span<const View> inputs, std::span<const Coords> shapes, slabflow_call call,
           std::vector<RowRun>* runs) const;
  void with_summary(const ThreadResources& at, const std::function<void(const Call&)>& body) const;
  bool falls_back(const ThreadResources& at) const {
    return at.device.is_gpu() && (node_.lacks_cuda() || (node_.has_pattern(SLABFLOW_KEYED) && summary_ == nullptr));
  }
  Emitted reduce_on_host(const ThreadResources& at, std::span<const View> inputs, Index* state,
                         const Index* carry) const;
  /// Calls `body` with resources and inputs on the host, and with a copy there of `changed`, which is then sent back.
  void on_host(const ThreadResources& at, std::span<const View> inputs, const View& changed,
               const std::function<void(const ThreadResources&, std::span<const View>, const View&)>& body) const;
  /// Moves the rows that the host has made to where a CUDA kernel would have put them.
  void send_back_columns(const ThreadResources& at, const Coords& tile, Emitted& emitted) const;
  [[noreturn]] void report(const PluginFailure& failure) const;

  const Node& node_;
  Prepared prepared_;
  OptionValue cval_;
  int round_ = 0;
  RowEmitter* emitter_ = nullptr;
  std::shared_ptr<const RowReader> reader_;
  const Summary* summary_ = nullptr;
};

}  // namespace slabflow
