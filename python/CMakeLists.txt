# The Python package. It is laid out in site/ of the build folder as it is in a wheel, so that tests can import it.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/site/slabflow)
nanobind_add_module(_engine NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  engine/arrays.cpp engine/blocks.cpp engine/module.cpp engine/session.cpp)
slabflow_publish_folder(_engine PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(_engine PRIVATE slabflow_session slabflow_io)
# The process may hold other copies of fmt or CUDA's runtime, which must not meet these.
target_link_options(_engine PRIVATE $<HOST_LINK:LINKER:--exclude-libs=ALL>)
set_target_properties(_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
slabflow_optimize_only(_engine)

file(GLOB modules CONFIGURE_DEPENDS slabflow/*.py slabflow/*.pyi slabflow/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(path ${modules} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

set(stub ${package}/operations.pyi)
add_custom_command(OUTPUT ${stub}
  COMMAND ${CMAKE_COMMAND} -E env --unset=SLABFLOW_PLUGIN_PATH --modify PYTHONPATH=path_list_prepend:${package}/..
    ${Python_EXECUTABLE} -B -m slabflow.stubs ${stub}
  DEPENDS _engine ${modules} ${SLABFLOW_PLUGINS})
add_custom_target(python_package ALL DEPENDS ${stub})

if(SKBUILD)
  install(TARGETS _engine DESTINATION .)
  install(FILES ${modules} ${stub} DESTINATION .)
  install(FILES _slabflow_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
endif()
