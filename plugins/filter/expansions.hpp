// Expands a filter into steps where its own kernel would be slow, or would not leave NaN out.
#pragma once

#include "plugins/filter/reach.hpp"

namespace slabflow {

/// A large separable window becomes a filter along its later axes, and then one along its first. The planner can then
/// give each a pass of its own, where their halos together would be far larger than a block. `extent` is the option
/// that says how far the filter `name` reaches along each axis, and `none` its value for an axis that is left alone.
/// Both steps get the settings in `others`. A filter that `weighs` is not split if a constant other than 0 lies beyond
/// the edge, since the second step would need that constant as the first has changed it.
void split_large_window(const Request& request, Signature& signature, const Reach& reach, const char* name,
                        const char* extent, double none, std::vector<Setting> others, bool weighs);

/// Kernels run along rows. If the last axis is short and the window `size` leaves it alone, as it does the colours of
/// an image, that axis goes to the front for the filter `name`, and back afterwards.
void turn_short_rows(const Request& request, Signature& signature, const Reach& reach, const char* name);

Option skip_nan_option();

/// Adds the two steps that split a filter's input into its numbers and a mark for each number. Each comes with the
/// `cval` that goes with it.
struct WithoutNan {
  WithoutNan(const Request& request, Signature& signature, double stand_in, DType mark_type);

  int numbers;  ///< with the stand-in for NaN
  int marks;    ///< 1 for a number, and 0 for NaN
  Setting numbers_cval;
  Setting marks_cval;
};

/// With `skip_nan`, expands the linear filter `name` into the filtered numbers divided by the filtered marks. Says
/// whether it has expanded.
bool weigh_without_nan(const Request& request, Signature& signature, const Reach& reach, const char* name,
                       std::vector<Setting> settings);

}  // namespace slabflow
