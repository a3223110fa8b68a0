slabflow_built_in_plugin(shape join.cpp pad.cpp pieces.cpp plugin.cpp reorder.cpp reshape.cpp)
slabflow_optimize_only(shape)
