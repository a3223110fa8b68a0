slabflow_built_in_plugin(order cumsum.cpp lines.cpp plugin.cpp sort.cpp)
slabflow_embed(order slabflow order_headers
  core/sdk/slabflow/element.hpp plugins/order/cumsum.cuh plugins/order/lines.cuh plugins/order/sort.cuh)
