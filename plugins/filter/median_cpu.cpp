// A network on the CPU: each step takes a strip of neighbouring windows, in vectors.
#include "plugins/filter/keys.hpp"
#include "plugins/filter/median.hpp"

namespace slabflow {
namespace {

using Program = MedianFilter::Program;
using Kind = Network::Node::Kind;

/// All the strips of a network stay in the first-level cache.
constexpr Index strip_bytes = 256;

struct alignas(64) Strip {
  std::array<std::byte, strip_bytes> bytes;
};

/// Gives each node a slot, which it leaves after its last use.
class ProgramWriter {
 public:
  ProgramWriter(const Network& network, const Offset& tile)
      : nodes_(network.nodes), slot_(nodes_.size(), -1), last_use_(nodes_.size()) {
    program_.elements = network.elements;
    program_.tile = tile;
    program_.slots = static_cast<int>(network.elements.size());
    for (const Network::Result& result : network.results) {
      program_.results.push_back(result.offset);
      slot_[result.node] = program_.slots++;
    }
    first_strip_ = program_.slots;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].kind != Kind::element) last_use_[nodes_[i].a] = last_use_[nodes_[i].b] = i;
    }
  }

  Program write() {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Network::Node& node = nodes_[i];
      if (node.kind == Kind::element) {
        // A window of one element is its own median.
        if (slot_[i] >= 0) program_.steps.push_back({node.a, node.a, slot_[i], -1});
        slot_[i] = node.a;
        continue;
      }
      Program::Step step{slot_[node.a], slot_[node.b], -1, -1};
      const bool paired = i + 1 < nodes_.size() && nodes_[i + 1].kind != Kind::element && nodes_[i + 1].a == node.a &&
                          nodes_[i + 1].b == node.b;
      const size_t last = paired ? i + 1 : i;
      for (const int argument : {node.a, node.b}) {
        if (last_use_[argument] == last && slot_[argument] >= first_strip_) free_.push_back(slot_[argument]);
      }
      for (size_t made = i; made <= last; ++made)
        (nodes_[made].kind == Kind::least ? step.least : step.greatest) = place(made);
      program_.steps.push_back(step);
      i = last;
    }
    return program_;
  }

 private:
  int place(size_t node) {
    if (slot_[node] >= 0) return slot_[node];
    if (free_.empty()) free_.push_back(program_.slots++);
    slot_[node] = free_.back();
    free_.pop_back();
    return slot_[node];
  }

  const std::vector<Network::Node>& nodes_;
  Program program_;
  std::vector<int> slot_;
  std::vector<size_t> last_use_;
  std::vector<int> free_;
  int first_strip_ = 0;
};

template <class Key, Index Bytes>
SLABFLOW_INLINE void run_steps(std::span<const Program::Step> steps, Key* const* slots) {
  using Vector [[gnu::vector_size(std::min<Index>(Bytes, 32))]] = Key;
  constexpr Index lanes = sizeof(Vector) / sizeof(Key);
  for (const Program::Step& step : steps) {
    const Key* a = slots[step.a];
    const Key* b = slots[step.b];
    const auto compare = [&]<bool Least, bool Greatest>(Key* least, Key* greatest) {
#pragma GCC unroll 8
      for (Index i = 0; i < Bytes / Index{sizeof(Key)}; i += lanes) {
        Vector x;
        Vector y;
        std::memcpy(&x, a + i, sizeof(x));
        std::memcpy(&y, b + i, sizeof(y));
        const Vector low = x < y ? x : y;
        const Vector high = x < y ? y : x;
        if constexpr (Least) std::memcpy(least + i, &low, sizeof(low));
        if constexpr (Greatest) std::memcpy(greatest + i, &high, sizeof(high));
      }
    };
    if (step.least < 0) {
      compare.template operator()<false, true>(nullptr, slots[step.greatest]);
    } else if (step.greatest < 0) {
      compare.template operator()<true, false>(slots[step.least], nullptr);
    } else {
      compare.template operator()<true, true>(slots[step.least], slots[step.greatest]);
    }
  }
}

/// Runs along a row in strips of this size, of which the last overlaps the one before it. The first `moving` slots
/// point into rows of the input and the output, and move along with the strip.
template <class Key, Index Bytes>
SLABFLOW_INLINE void run_row(std::span<const Program::Step> steps, Key** slots, size_t moving, Index length) {
  constexpr Index strip = Bytes / sizeof(Key);
  for (Index done = strip;; done += strip) {
    run_steps<Key, Bytes>(steps, slots);
    if (done >= length) return;
    for (size_t i = 0; i < moving; ++i) slots[i] += std::min(strip, length - done);
  }
}

template <class Key>
void run_program(const Program& program, const Block& output, const Block& input, const Reach& window) {
  const int last = output.ndim - 1;
  const size_t moving = program.elements.size() + program.results.size();
  std::vector<Strip> strips(program.slots - moving);
  std::vector<Key> unwanted(output.shape[last]);
  std::vector<Key*> slots(moving);
  for (Strip& strip : strips) slots.push_back(reinterpret_cast<Key*>(strip.bytes.data()));
  Offset tiles{};
  for (int axis = 0; axis < last; ++axis)
    tiles.at(axis) = static_cast<int>(ceil_div(output.shape[axis], program.tile.at(axis)));

  for_each_offset(tiles.data(), last, [&](const Offset& tile) {
    // The last tile of an axis may have rows that do not exist.
    const auto row = [&](const Block& block, Offset offset, const Offset& beyond) {
      bool exists = true;
      for (int axis = 0; axis < last; ++axis) {
        offset[axis] += tile[axis] * program.tile[axis];
        exists = exists && offset[axis] < block.shape[axis] + beyond[axis];
      }
      return exists ? static_cast<Key*>(block.data) + offset_in(block, offset) : unwanted.data();
    };
    Key** slot = slots.data();
    for (const Offset& element : program.elements) *slot++ = row(input, element, window.after);
    for (const Offset& result : program.results) *slot++ = row(output, result, {});
    vectorized([steps = std::span(program.steps), all = slots.data(), moving, length = output.shape[last]] {
      const Index bytes = length * Index{sizeof(Key)};
      if (bytes >= strip_bytes) return run_row<Key, strip_bytes>(steps, all, moving, length);
      if (bytes >= 32) return run_row<Key, 32>(steps, all, moving, length);
      run_row<Key, sizeof(Key)>(steps, all, moving, length);
    });
  });
}

}  // namespace

Program MedianFilter::write_program() const {
  const Offset tile = tile_of(4, 2);
  const Network network = median_network(window_, tile, input_.ndim);
  return ProgramWriter(network, tile).write();
}

void MedianFilter::run_box_on_cpu(const Call& call) const {
  if (try_fixed_network(call.output(), call.input(), window_)) return;
  const DType key_type = key_type_of(input_.dtype);
  const Block source = grown(call.input(), window_);
  Workspace workspace(call);
  const Block keys = workspace.take(source, key_type);
  const Block medians = workspace.take(call.output(), key_type);
  const bool any_nan = to_keys(keys, source, true);
  if (any_nan) {
    maximum_.run_cpu(call);
    to_keys(keys, source, true);
  }
  if (ranks_) {
    ranks_->run_cpu(medians, at_box_of(keys, medians), workspace);
  } else {
    const Program& program = program_.get([&] { return write_program(); });
    with_key_type(key_type,
                  [&](auto zero) { run_program<decltype(zero)>(program, medians, at_box_of(keys, medians), window_); });
  }
  from_keys(call.output(), medians, any_nan);
}

}  // namespace slabflow
