slabflow_library(cluster .
  SOURCES process.cpp probe/bench.cpp probe/checks.cpp probe/fitting.cpp probe/machine_file.cpp
    scale/design.cpp scale/launcher.cpp scale/plot.cpp scale/study.cpp scale/tables.cpp scale/trial.cpp
    slurm/commands.cpp slurm/allocation.cpp slurm/script.cpp slurm/tasks.cpp
  USES slabflow_session nlohmann_json::nlohmann_json)
target_link_libraries(slabflow_cluster PRIVATE slabflow_chart)
slabflow_optimize_only(slabflow_cluster)
