slabflow_built_in_plugin(refine DEVICE_LAUNCHES peaks.cpp peaks_cpu.cpp plugin.cpp refine.cpp refine_cpu.cpp)
if(SLABFLOW_WITH_CUDA)
  # Kernels that launch kernels need device linking, so these are built here and not at run time.
  add_library(refine_descent OBJECT child_grids.cu descent.cu)
  slabflow_publish_folder(refine_descent PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(refine_descent PRIVATE slabflow_sdk slabflow_options)
  set_target_properties(refine_descent PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(refine PRIVATE refine_descent)
  target_sources(refine PRIVATE peaks_cuda.cu refine_cuda.cpp)
  slabflow_embed(refine slabflow refine_headers
    core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh plugins/refine/bricks.cuh plugins/refine/cell.hpp)
endif()
