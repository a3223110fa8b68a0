slabflow_built_in_plugin(arithmetic add.cpp add_cpu.cpp add_cuda.cpp)
slabflow_embed(arithmetic slabflow arithmetic_headers core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh)
