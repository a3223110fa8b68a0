slabflow_built_in_plugin(objects
  components.cpp connectivity.cpp distance.cpp flooding.cpp labelling.cpp plugin.cpp seams.cpp thickness.cpp tiling.cpp
  watershed.cpp)
set_target_properties(objects PROPERTIES UNITY_BUILD ${SLABFLOW_UNITY})
