slabflow_built_in_plugin(shape join.cpp pad.cpp pieces.cpp plugin.cpp reorder.cpp reshape.cpp take.cpp)
slabflow_embed(shape slabflow shape_headers
  core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh plugins/shape/take.cuh)
slabflow_optimize_only(shape take.cpp)
