// Weighted means and spreads, as steps over plain sums in float64.
#pragma once

#include "plugins/reduce/folds.hpp"
#include "slabflow/plugin.hpp"

namespace slabflow {

Option weights_option();

/// `fold` is the mean, the variance or the standard deviation.
void expand_weighted(const Request& request, Signature& signature, Fold fold, DType result);

}  // namespace slabflow
