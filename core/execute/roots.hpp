// What a pass gives: how each root starts, what of it a checkpoint has, and how it ends. All are collective.
#pragma once

#include "core/execute/totals.hpp"

namespace slabflow {

/// `own_parts` are this rank's boxes of the pass.
void bind_root(const PassContext& run, Journal& journal, const Pass& pass, size_t index, const BoxSet& own_parts,
               BoundRoot& bound);
/// Brings the root's progress up to date, when the first `lanes` lanes have paused after `own_done`.
void record_root(const PassContext& run, const Pass& pass, size_t index, int lanes, const BoxSet& own_done,
                 BoundRoot& bound);
/// A reduction that can share a collective is only added to `totals`.
void conclude_root(const PassContext& run, const Journal& journal, const Pass& pass, size_t index, int lanes,
                   BoundRoot& bound, Totals& totals);

}  // namespace slabflow
