set(groups
  expansions.cpp folded.cpp growing_sum.cpp histograms.cpp layout.cpp region.cpp regionprops.cpp tallied.cpp tally.cpp
  weights.cpp gpu/dense_table.cpp gpu/folded_cuda.cpp gpu/regionprops_cuda.cpp gpu/tallied_cuda.cpp)
list(TRANSFORM groups PREPEND groups/)
slabflow_built_in_plugin(reduce ${groups}
  axes.cpp big_number.cpp bin.cpp extremes.cpp extremes_cpu.cpp extremes_cuda.cpp folds_cpu.cpp folds_cuda.cpp
  histogram.cpp histogram_cpu.cpp histogram_cuda.cpp partial.cpp percentile.cpp percentile_cpu.cpp percentile_cuda.cpp
  otsu_of_slices.cpp plugin.cpp sums.cpp sums_cpu.cpp sums_cuda.cpp sweep.cpp)
slabflow_compile_together(reduce ${groups} axes.cpp big_number.cpp extremes.cpp extremes_cuda.cpp folds_cuda.cpp histogram.cpp
  histogram_cuda.cpp percentile.cpp percentile_cuda.cpp plugin.cpp sums.cpp sums_cuda.cpp)
slabflow_embed(reduce slabflow reduce_headers
  core/sdk/slabflow/element.hpp core/sdk/slabflow/private/bits.cuh core/sdk/slabflow/private/rows.cuh
  plugins/reduce/binning.hpp plugins/reduce/counts.cuh plugins/reduce/exact_sum.hpp plugins/reduce/extremes.cuh
  plugins/reduce/folds.cuh plugins/reduce/folds.hpp plugins/reduce/ranking.hpp plugins/reduce/sums.cuh
  plugins/reduce/partial.cuh plugins/reduce/sweep.cuh plugins/reduce/groups/quotient.hpp
  plugins/reduce/groups/gpu/frames.cuh plugins/reduce/groups/gpu/gather.cuh plugins/reduce/groups/gpu/members.cuh plugins/reduce/groups/gpu/results.cuh
  plugins/reduce/groups/gpu/row.hpp)
