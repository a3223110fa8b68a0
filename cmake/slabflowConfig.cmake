# find_package(slabflow) gives slabflow_add_plugin, the library slabflow::slabflow and the program slabflow::program.
include(${CMAKE_CURRENT_LIST_DIR}/slabflowTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Plugin.cmake)
