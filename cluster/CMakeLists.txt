slabflow_library(cluster .
  SOURCES process.cpp scale/launcher.cpp scale/plot.cpp scale/study.cpp scale/tables.cpp scale/trial.cpp
    slurm/commands.cpp slurm/allocation.cpp slurm/script.cpp slurm/tasks.cpp
  USES slabflow_session)
target_link_libraries(slabflow_cluster PRIVATE nlohmann_json::nlohmann_json)
slabflow_optimize_only(slabflow_cluster)
