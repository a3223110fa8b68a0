slabflow_built_in_plugin(resample
  interpolation.cpp interpolation_cpu.cpp interpolation_cuda.cpp maps.cpp plugin.cpp resampling.cpp)
slabflow_embed(resample slabflow resample_headers
  core/sdk/slabflow/element.hpp plugins/resample/slide.cuh plugins/resample/taps.cuh)
slabflow_optimize_only(resample interpolation_cpu.cpp)
