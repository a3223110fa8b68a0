slabflow_built_in_plugin(objects
  connectivity.cpp plugin.cpp tiling.cpp
  distance/distance.cpp distance/distance_cuda.cpp distance/thickness.cpp distance/thickness_cuda.cpp
  label/components.cpp label/labelling.cpp label/labelling_cuda.cpp label/seams.cpp
  watershed/flooding.cpp watershed/flooding_cuda.cpp watershed/watershed.cpp)
set_target_properties(objects PROPERTIES UNITY_BUILD ${SLABFLOW_UNITY} UNITY_BUILD_BATCH_SIZE 0)
slabflow_embed(objects slabflow objects_headers
  core/sdk/slabflow/element.hpp core/sdk/slabflow/private/bits.cuh core/sdk/slabflow/private/rows.cuh
  plugins/objects/distance/balls.cuh plugins/objects/distance/envelope.hpp plugins/objects/distance/lines.cuh
  plugins/objects/label/runs.cuh plugins/objects/steps.cuh plugins/objects/watershed/fronts.cuh
  plugins/objects/watershed/rules.hpp)
