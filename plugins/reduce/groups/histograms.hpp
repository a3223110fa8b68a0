// Histograms along axes, with weights, or of two arrays: each element's bin is its group.
#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

/// Makes the step consist of such sums, unless it is a plain count of one whole array. Says whether it has.
bool expand_histogram(const Request& request, Signature& signature);

}  // namespace slabflow
