# How slabflow's libraries and plugins are built.

add_library(slabflow_options INTERFACE)
target_compile_options(slabflow_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -fno-math-errno -fno-trapping-math -fopenmp-simd>
  $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed>
  $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
if(SLABFLOW_WERROR)
  target_compile_options(slabflow_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings -Xcompiler=-Werror>)
endif()
if(SLABFLOW_SANITIZE)
  target_compile_options(slabflow_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${SLABFLOW_SANITIZE} -fno-sanitize-recover=all -g1 -fno-omit-frame-pointer>)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_CXX_FLAGS_RELEASE -Og)
  string(REPLACE "," "$<COMMA>" sanitizers ${SLABFLOW_SANITIZE})
  target_link_options(slabflow_options INTERFACE $<HOST_LINK:-fsanitize=${sanitizers}>)
  add_library(slabflow_keep_libraries OBJECT ${CMAKE_CURRENT_LIST_DIR}/keep_libraries.c)
  target_link_libraries(slabflow_options INTERFACE $<TARGET_OBJECTS:slabflow_keep_libraries>)
endif()
if(SLABFLOW_WITH_CUDA)
  target_compile_definitions(slabflow_options INTERFACE SLABFLOW_WITH_CUDA)
endif()

# Makes a folder includable by its path in the project, for this target and those that link it. No target
# sees the project's root, so including a folder that one may not use is a compile error.
function(slabflow_publish_folder target scope folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  set(link ${PROJECT_BINARY_DIR}/include/${target}/${relative})
  cmake_path(GET link PARENT_PATH parent)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${folder} ${link} SYMBOLIC)
  target_include_directories(${target} ${scope} ${PROJECT_BINARY_DIR}/include/${target})
endfunction()

# slabflow_library(NAME FOLDER SOURCES file... USES target...)
function(slabflow_library name folder)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "SOURCES;USES")
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  string(REGEX REPLACE "/$" "" folder ${folder})
  list(TRANSFORM given_SOURCES PREPEND ${folder}/)
  add_library(slabflow_${name} STATIC ${given_SOURCES})
  slabflow_publish_folder(slabflow_${name} PUBLIC ${folder})
  target_link_libraries(slabflow_${name} PUBLIC slabflow_options ${given_USES})
endfunction()

# slabflow_embed_sources for files that are named from the project's root.
function(slabflow_embed target namespace symbol)
  list(TRANSFORM ARGN REPLACE "^core/sdk/" "")
  slabflow_embed_sources(${target} ${namespace}::${symbol} ${ARGN} FROM ${PROJECT_SOURCE_DIR})
endfunction()

# One of slabflow's own plugins, which sees only the SDK and its own folder.
function(slabflow_built_in_plugin name)
  slabflow_add_plugin(${name} ${ARGN})
  slabflow_publish_folder(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE slabflow_options)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/slabflow/plugins)
  install(TARGETS ${name} DESTINATION lib/slabflow/plugins)
endfunction()

# Only loops over elements gain from -O3. The rest of a target builds much faster without it, and many files at a time.
# A vector loop in a file that is not listed would stay scalar, so simd.hpp refuses to compile it.
function(slabflow_optimize_only target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SLABFLOW_UNITY})
  if(SLABFLOW_SANITIZE)
    return()
  endif()
  target_compile_options(${target} PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1 -DSLABFLOW_SCALAR_FILE>)
  if(ARGN)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-USLABFLOW_SCALAR_FILE")
  endif()
endfunction()

# Compiles these files of a target as one, unless all its files go in batches anyway.
function(slabflow_compile_together target)
  if(SLABFLOW_UNITY AND NOT CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP together)
  endif()
endfunction()
