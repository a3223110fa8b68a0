add_library(slabflow_shared SHARED binding.cpp interface.cpp session.cpp)
slabflow_publish_folder(slabflow_shared PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(slabflow_shared PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/sdk>)
target_link_libraries(slabflow_shared PRIVATE slabflow_session slabflow_io)
target_link_options(slabflow_shared PRIVATE
  $<HOST_LINK:LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map> $<HOST_LINK:LINKER:--no-undefined>)
set_target_properties(slabflow_shared PROPERTIES OUTPUT_NAME slabflow SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
slabflow_optimize_only(slabflow_shared)
add_dependencies(slabflow_shared ${SLABFLOW_PLUGINS})
