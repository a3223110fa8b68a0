# What `cmake --install` and `cpack` give. Each part finds the others relative to itself, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(package_folder lib/cmake/slabflow)

set_target_properties(slabflow PROPERTIES EXPORT_NAME program)
set_target_properties(slabflow_shared PROPERTIES EXPORT_NAME slabflow)
set_target_properties(slabflow_sdk PROPERTIES EXPORT_NAME sdk)
if(SKBUILD)
  # A wheel cannot hold a link, so it would get a second copy of the library.
  set(namelink NAMELINK_SKIP)
endif()
install(TARGETS slabflow slabflow_shared slabflow_sdk EXPORT slabflowTargets
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib ${namelink} INCLUDES DESTINATION include)
install(DIRECTORY core/sdk/slabflow library/include/slabflow DESTINATION include PATTERN private EXCLUDE)

install(EXPORT slabflowTargets NAMESPACE slabflow:: DESTINATION ${package_folder})
write_basic_package_version_file(slabflowConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/slabflowConfig.cmake.in slabflowConfig.cmake @ONLY)
install(FILES cmake/Plugin.cmake cmake/Cuda.cmake cmake/Embed.cmake cmake/plugin.map ${PROJECT_BINARY_DIR}/slabflowConfig.cmake
  ${PROJECT_BINARY_DIR}/slabflowConfigVersion.cmake DESTINATION ${package_folder})

set(schema ${PROJECT_BINARY_DIR}/job.schema.json)
add_custom_command(OUTPUT ${schema}
  COMMAND ${CMAKE_COMMAND} -E env --unset=SLABFLOW_PLUGIN_PATH $<TARGET_FILE:slabflow> ops --schema > ${schema}
  DEPENDS slabflow ${SLABFLOW_PLUGINS})
add_custom_target(job_schema ALL DEPENDS ${schema})
install(FILES ${schema} README.md DESTINATION share/slabflow)
install(DIRECTORY docs jobs DESTINATION share/slabflow)
install(DIRECTORY cluster/studies cluster/workflows DESTINATION share/slabflow/cluster)
install(PROGRAMS cluster/run-job.sbatch DESTINATION share/slabflow/cluster)
install(DIRECTORY plugins/example plugins/tomo DESTINATION share/slabflow/plugins)
install(DIRECTORY library/example DESTINATION share/slabflow/library)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME slabflow-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
