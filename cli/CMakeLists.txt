add_executable(slabflow all_ranks.cpp check.cpp commands.cpp info.cpp inspect.cpp main.cpp mpi_session.cpp ops.cpp
  probe.cpp progress.cpp run.cpp scale.cpp schema.cpp signals.cpp submit.cpp verify.cpp)
slabflow_publish_folder(slabflow PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(slabflow PRIVATE slabflow_cluster slabflow_io CLI11::CLI11 nlohmann_json::nlohmann_json)
slabflow_optimize_only(slabflow)
add_dependencies(slabflow ${SLABFLOW_PLUGINS})
