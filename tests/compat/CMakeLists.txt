# Each source is built from the frozen headers, as a user's binary was, and again from today's.
foreach(headers frozen current)
  add_library(compat_${headers}_plugin MODULE format-1/plugin.cpp)
  add_executable(compat_${headers}_caller format-1/caller.c)
  target_link_libraries(compat_${headers}_caller PRIVATE slabflow_options MPI::MPI_C)
  set_target_properties(compat_${headers}_plugin compat_${headers}_caller PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tests RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tests)
  target_compile_options(compat_${headers}_plugin PRIVATE -O0 -fvisibility=hidden)
endforeach()
target_include_directories(compat_frozen_plugin PRIVATE format-1/include)
target_include_directories(compat_frozen_caller BEFORE PRIVATE format-1/include)
target_link_libraries(compat_frozen_caller PRIVATE slabflow_shared)
target_link_libraries(compat_current_plugin PRIVATE slabflow_sdk)
target_link_libraries(compat_current_caller PRIVATE slabflow_shared)
