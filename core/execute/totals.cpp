#include "core/execute/totals.hpp"

namespace slabflow {
namespace {

/// A larger state is bound by its bytes, and gains nothing from sharing.
constexpr Index most_state_words = 1 << 16;

/// A minimum travels as the maximum of its complement.
void complement_minima(const Operator& reduction, std::vector<Index>& state) {
  if (reduction.signature().merge == SLABFLOW_MERGE_MIN) std::ranges::transform(state, state.begin(), std::bit_not());
}

}  // namespace

void alike_on_all_ranks(const PassContext& run, const std::function<void()>& body) {
  StickyError outcome;
  outcome.attempt(body);
  if (outcome.failed()) run.rank.comm.agree(outcome.error());
}

void keep_results(const PassContext& run, NodeId reduce, const Operator& reduction, const std::vector<Index>& total) {
  std::vector<HostArray> results =
      reduction.finish(total.data(), run.held.carries.at(reduce).data(), run.held.notes[reduce]);
  const std::vector<NodeId>& nodes = run.graph[reduce].kind.as<Node::Reduce>().results;
  for (size_t i = 0; i < nodes.size(); ++i) run.held.values[nodes[i]] = std::move(results[i]);
}

bool Totals::takes(const Node& node) {
  if (!node.kind.is<Node::Reduce>() || node.has_rows()) return false;
  const slabflow_signature& signature = node.invocation()->prepared.signature;
  return signature.merge != SLABFLOW_MERGE_CUSTOM && signature.state_words <= most_state_words;
}

void Totals::add(NodeId reduce, BoundRoot& root, std::vector<Index> state, const Box& whole) {
  entries_.push_back(
      {reduce, std::move(*root.reduction), std::move(state), std::move(root.earlier), root.progress, whole});
}

std::vector<NodeId> Totals::nodes() const {
  std::vector<NodeId> nodes;
  for (const Entry& entry : entries_) {
    nodes.push_back(entry.reduce);
    std::ranges::copy(run_.graph[entry.reduce].kind.as<Node::Reduce>().results, std::back_inserter(nodes));
  }
  return nodes;
}

void Totals::begin() {
  words_ = {0};
  for (const bool is_sum : {true, false}) {
    for (Entry& entry : entries_) {
      if ((entry.reduction.signature().merge == SLABFLOW_MERGE_SUM) != is_sum) continue;
      complement_minima(entry.reduction, entry.state);
      entry.offset = words_.size();
      words_.insert(words_.end(), entry.state.begin(), entry.state.end());
    }
    if (is_sum) words_[0] = std::ssize(words_) - 1;
  }
  // The last word tells of failures, as a sum if all others are.
  if (words_[0] == std::ssize(words_) - 1) ++words_[0];
  words_.push_back(run_.rank.error.failed() ? 1 : 0);
  requests_ = run_.rank.comm.begin_totals(words_);
}

void Totals::finish() {
  requests_.wait();
  if (words_.back() > 0) run_.rank.agree();
  for (Entry& entry : entries_) {
    const auto body = [&] { conclude(entry); };
    is_trusted(run_.graph[entry.reduce]) ? alike_on_all_ranks(run_, body) : run_.rank.comm.together(body);
  }
}

void Totals::conclude(Entry& entry) const {
  std::copy_n(&words_[entry.offset], entry.state.size(), entry.state.begin());
  complement_minima(entry.reduction, entry.state);
  if (!entry.earlier.empty()) entry.reduction.merge(entry.state.data(), entry.earlier.data());
  keep_results(run_, entry.reduce, entry.reduction, entry.state);
  if (entry.progress == nullptr) return;
  entry.progress->done = {entry.whole};
  entry.progress->complete = true;
  entry.progress->words = std::move(entry.state);
}

}  // namespace slabflow
