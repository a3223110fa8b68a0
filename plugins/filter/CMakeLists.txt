slabflow_plugin(filter
  buffers.cpp cascade.cpp cascade_cpu.cpp cascade_cuda.cpp derivatives.cpp derivatives_cpu.cpp derivatives_cuda.cpp
  filters.cpp median.cpp median_cpu.cpp median_cuda.cpp network.cpp plugin.cpp ranks.cpp window_kernel.cpp)
slabflow_embed(filter slabflow filter_headers
  core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh
  plugins/filter/arithmetic.hpp plugins/filter/ranks.cuh plugins/filter/window.cuh)
