#include "core/session/same_job.hpp"

#include "core/base/hash.hpp"
#include "core/job/job.hpp"

namespace slabflow {
namespace {

uint64_t hash_option(const OptionValue& value, uint64_t hash) {
  hash = hash_of({reinterpret_cast<const char*>(value.numbers.data()), value.numbers.size() * sizeof(double)}, hash);
  for (const OptionValue& item : value.items) hash = hash_option(item, hash);
  return hash_of(value.text, hash);
}

uint64_t hash_program(const formula::Program& program, uint64_t hash) {
  for (const formula::Instruction& instruction : program.code)
    hash = mix_bits(mix_bits(hash + instruction.payload) + static_cast<uint64_t>(instruction.op));
  return hash;
}

uint64_t hash_node(const Node& node, uint64_t hash) {
  hash = mix_bits(hash + node.dtype);
  for (const Index length : node.domain.shape) hash = mix_bits(hash + length);
  for (const Edge& edge : node.arrays) hash = mix_bits(hash + edge.node);
  if (const auto* formula = node.kind.find<Node::Formula>()) hash = hash_program(formula->program, hash);
  if (const auto* scalar = node.kind.find<Node::Scalar>()) hash = hash_program(scalar->program, hash);
  if (const auto* constant = node.kind.find<Node::Constant>()) {
    for (const Index word : constant->value.words()) hash = mix_bits(hash + word);
  }
  if (const auto* record = node.kind.find<Node::Recorded>()) hash = mix_bits(hash + record->every);
  if (node.invocation() == nullptr) return hash;
  for (const OptionValue& value : node.invocation()->values) hash = hash_option(value, hash);
  return hash_of(node.invocation()->name, hash);
}

uint64_t hash_output(const OutputSpec& output, uint64_t hash) {
  for (const SavedArray& array : output.arrays) hash = hash_of(array.name, hash + array.chunk.product());
  for (const auto& [name, value] : output.options) hash = hash_of(value.numbers.empty() ? name : value.spelling, hash);
  return hash_of(output.path.filename().string(), hash);
}

}  // namespace

std::string read_job_text(const Communicator& comm, const std::filesystem::path& path) {
  std::string text;
  comm.on_first_rank([&] { text = read_job_text(path); });
  return comm.broadcast(text);
}

void check_ranks_agree(const Communicator& comm, const Graph& graph, const Plan& plan) {
  uint64_t hash = plan.stages.size();
  for (const Node& node : graph.nodes) hash = hash_node(node, hash);
  // Ranks that divided an array in different ways would leave parts of it to nobody.
  for (const Pass& pass : plan.passes) {
    hash = mix_bits(hash + pass.rounds);
    for (const Coords& lengths : {pass.granule, pass.preferred_granule, pass.split.grid(), pass.portion}) {
      for (const Index length : lengths) hash = mix_bits(hash + length);
    }
  }
  for (const Loop& loop : graph.loops) hash = mix_bits(mix_bits(hash + loop.times) + loop.every);
  for (const Output& output : graph.outputs) hash = hash_output(output.spec, hash);
  if (!comm.all_have(hash))
    throw AgreedError("the ranks see different jobs: their input files, params or environment variables differ",
                      ErrorKind::mistake);
}

}  // namespace slabflow
