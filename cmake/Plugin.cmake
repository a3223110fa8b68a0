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
