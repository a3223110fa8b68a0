# example/ is a project of its own.
foreach(family IN LISTS SLABFLOW_PLUGINS)
  add_subdirectory(${family})
endforeach()

# A bundled plugin is built and loaded as a user's is, but needs no mention in a job.
target_link_libraries(tomo PRIVATE slabflow_options)
slabflow_optimize_only(tomo)
if(NOT SLABFLOW_SANITIZE)
  set_source_files_properties(tomo/backprojection_cpu.cpp tomo/stripes.cpp TARGET_DIRECTORY tomo
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endif()
set_target_properties(tomo PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/slabflow/plugins/bundled)
install(TARGETS tomo DESTINATION lib/slabflow/plugins/bundled)
