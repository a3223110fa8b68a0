slabflow_plugin(refine peaks.cpp peaks_cpu.cpp plugin.cpp refine.cpp refine_cpu.cpp)
if(SLABFLOW_WITH_CUDA)
  # Kernels that launch kernels need device linking, so these are built here and not at run time.
  target_sources(refine PRIVATE child_grids.cu descent.cu peaks_cuda.cu refine_cuda.cpp)
  slabflow_embed(refine slabflow refine_headers
    core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh plugins/refine/bricks.cuh plugins/refine/cell.hpp)
  set_target_properties(refine PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
endif()
