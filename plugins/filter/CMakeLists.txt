slabflow_built_in_plugin(filter
  bit_morphology.cpp buffers.cpp cascade.cpp cascade_cpu.cpp cascade_cuda.cpp derivatives.cpp derivatives_cpu.cpp
  derivatives_cuda.cpp expansions.cpp filters.cpp footprint.cpp keys.cpp line_kernel.cpp median.cpp median_cpu.cpp
  median_cuda.cpp median_fixed.cpp median_gathered.cpp morphology.cpp network.cpp plugin.cpp ranks.cpp reach.cpp
  window_kernel.cpp)
slabflow_optimize_only(filter bit_morphology.cpp buffers.cpp cascade_cpu.cpp derivatives_cpu.cpp keys.cpp median.cpp
  median_cpu.cpp median_fixed.cpp median_gathered.cpp ranks.cpp)
slabflow_embed(filter slabflow filter_headers
  core/sdk/slabflow/element.hpp core/sdk/slabflow/private/bits.cuh core/sdk/slabflow/private/rows.cuh
  plugins/filter/bit_morphology.cuh plugins/filter/median_gathered.cuh
  plugins/filter/arithmetic.hpp plugins/filter/line.cuh plugins/filter/ranks.cuh plugins/filter/window.cuh)

add_executable(write_networks network.cpp write_networks.cpp)
slabflow_publish_folder(write_networks PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(write_networks PRIVATE slabflow_sdk slabflow_options)
set_target_properties(write_networks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/fixed_networks.hpp
  COMMAND write_networks ${generated}/fixed_networks.hpp DEPENDS write_networks VERBATIM)
target_sources(filter PRIVATE ${generated}/fixed_networks.hpp)
target_include_directories(filter PRIVATE ${generated})
# That file leaves NaN and -0 to the general path, so its minima and maxima may be single instructions.
set_property(SOURCE median_fixed.cpp APPEND PROPERTY COMPILE_OPTIONS -ffinite-math-only -fno-signed-zeros)
