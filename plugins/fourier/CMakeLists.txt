slabflow_built_in_plugin(fourier
  convolution.cpp fft.cpp long_lines.cpp plugin.cpp tiles.cpp transform.cpp transform_cpu.cpp transform_cuda.cpp)
slabflow_embed(fourier slabflow fourier_headers
  core/sdk/slabflow/element.hpp plugins/fourier/butterfly.cuh plugins/fourier/lines.cuh plugins/fourier/stockham.cuh)
slabflow_optimize_only(fourier transform_cpu.cpp)
# Vectors pass only between functions that are inlined.
target_compile_options(fourier PRIVATE -Wno-psabi)
