# slabflow_add_plugin(NAME [DEVICE_LAUNCHES] source...)
#
# Makes the plugin NAME.so. Its .cu files are CUDA where SLABFLOW_CUDA allows and nvcc is found, and otherwise plain
# C++. DEVICE_LAUNCHES is for kernels that launch kernels. It is a macro, since no function can enable a language.
macro(slabflow_add_plugin name)
  if("${ARGN}" MATCHES "\\.cu(;|$)" AND NOT DEFINED SLABFLOW_WITH_CUDA)
    _slabflow_cmake_folder(_slabflow_folder)
    include(${_slabflow_folder}/Cuda.cmake)
  endif()
  _slabflow_add_module(${name} ${ARGN})
endmacro()

function(_slabflow_cmake_folder variable)
  set(${variable} ${CMAKE_CURRENT_FUNCTION_LIST_DIR} PARENT_SCOPE)
endfunction()

function(_slabflow_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 given DEVICE_LAUNCHES "" "")
  set(sources ${given_UNPARSED_ARGUMENTS})
  add_library(${name} MODULE ${sources})
  target_link_libraries(${name} PRIVATE slabflow::sdk)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
    CUDA_STANDARD 20)
  # Hidden visibility alone would still export the templates of the standard library.
  target_link_options(${name} PRIVATE $<HOST_LINK:LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map>
    $<HOST_LINK:LINKER:--no-undefined>)
  target_compile_options(${name} PRIVATE $<$<CONFIG:>:-O3>)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  if(NOT SLABFLOW_WITH_CUDA)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  elseif(given_DEVICE_LAUNCHES)
    set_target_properties(${name} PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
  endif()
endfunction()

# slabflow_embed_sources(TARGET NAMESPACE::SYMBOL file... [FROM folder])
#
# Adds a table of slabflow_source with these files, for kernels that are compiled at run time. Each is named as it is
# included: slabflow/element.hpp from the SDK, and others from the folder, which by default is the current one.
function(slabflow_embed_sources target table)
  cmake_parse_arguments(PARSE_ARGV 2 given "" FROM "")
  set(names ${given_UNPARSED_ARGUMENTS})
  set(paths)
  foreach(name IN LISTS names)
    if(name MATCHES "^slabflow/")
      list(APPEND paths ${SLABFLOW_SDK_FOLDER}/${name})
    else()
      cmake_path(APPEND given_FROM ${name} OUTPUT_VARIABLE path)
      cmake_path(ABSOLUTE_PATH path)
      list(APPEND paths ${path})
    endif()
  endforeach()
  string(REGEX MATCH "^(.*)::(.*)$" _ ${table})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${CMAKE_MATCH_2}.cpp)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Embed.cmake)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -Doutput=${output} -Dnamespace=${CMAKE_MATCH_1} -Dsymbol=${CMAKE_MATCH_2} "-Dnames=${names}"
      "-Dpaths=${paths}" -P ${script}
    DEPENDS ${paths} ${script} VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
