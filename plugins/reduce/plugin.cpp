#include "plugins/reduce/bin.hpp"
#include "plugins/reduce/extremes.hpp"
#include "plugins/reduce/groups/folded.hpp"
#include "plugins/reduce/groups/regionprops.hpp"
#include "plugins/reduce/groups/tallied.hpp"
#include "plugins/reduce/histogram.hpp"
#include "plugins/reduce/partial.hpp"
#include "plugins/reduce/percentile.hpp"
#include "plugins/reduce/sums.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<SumOf<Statistic::dot>, SumOf<Statistic::sum>, SumOf<Statistic::mean>, SumOf<Statistic::var>,
                     SumOf<Statistic::std>, SumOf<Statistic::norm>, ExtremeOf<End::least>, ExtremeOf<End::greatest>,
                     PlaceOf<End::least>, PlaceOf<End::greatest>, Percentile, Median, Histogram, Otsu, Bin,
                     PartialReduction, OtsuOfSlices, TalliedGroups, FoldedGroups, RegionProperties>(
      "reduce", "Statistics and measurements");
}
