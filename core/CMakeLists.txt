add_library(slabflow_sdk INTERFACE)
add_library(slabflow::sdk ALIAS slabflow_sdk)
target_include_directories(slabflow_sdk INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk>)
target_compile_features(slabflow_sdk INTERFACE cxx_std_20)
# Bits must not depend on what a compiler chooses to fuse: code writes fma where it means it.
target_compile_options(slabflow_sdk INTERFACE $<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off>
  $<$<COMPILE_LANGUAGE:CUDA>:-fmad=false --expt-relaxed-constexpr -Xcompiler=-ffp-contract=off>)

slabflow_library(base base
  SOURCES array_in_file.cpp boundary.cpp box.cpp encoding.cpp file.cpp host_array.cpp name_order.cpp patterns.cpp
    region.cpp source.cpp text.cpp version.cpp view.cpp
  USES slabflow_sdk fmt::fmt $<$<BOOL:${SLABFLOW_ICONV}>:${SLABFLOW_ICONV}>)
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS SLABFLOW_VERSION="${PROJECT_VERSION}")

slabflow_library(job job SOURCES job.cpp tree.cpp yaml.cpp USES slabflow_base)
target_link_libraries(slabflow_job PRIVATE yaml-cpp::yaml-cpp)

slabflow_library(formula formula
  SOURCES builder.cpp compile.cpp cpu_loops.cpp cpu_transcendental.cpp cuda_source.cpp kernel.cpp program.cpp syntax.cpp
  USES slabflow_base)
slabflow_embed(slabflow_formula slabflow::formula formula_headers
  core/formula/kernel.cuh core/formula/element_math.hpp core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh)
if(sleef_FOUND)
  target_compile_definitions(slabflow_formula PRIVATE SLABFLOW_WITH_SLEEF)
  target_link_libraries(slabflow_formula PRIVATE PkgConfig::sleef)
endif()

slabflow_library(graph graph
  SOURCES access.cpp formulas.cpp graph.cpp inputs.cpp invocation.cpp manual.cpp names.cpp operations.cpp options.cpp
    outputs.cpp registry.cpp selection.cpp structure.cpp
  USES slabflow_job slabflow_formula ${CMAKE_DL_LIBS})

slabflow_library(plan plan
  SOURCES arena.cpp blocks.cpp cuts.cpp granules.cpp places.cpp plan.cpp readers.cpp regions.cpp schedule.cpp
    split.cpp summary.cpp tasks.cpp traffic.cpp
  USES slabflow_graph)

slabflow_library(device device SOURCES cpu.cpp device.cpp meter.cpp USES slabflow_base)
if(SLABFLOW_WITH_CUDA)
  target_sources(slabflow_device PRIVATE device/box_kernels.cu device/compiler.cpp device/cuda.cpp device/modules.cpp)
  target_compile_definitions(slabflow_device PRIVATE SLABFLOW_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(slabflow_device PRIVATE CUDA::cudart_static PkgConfig::xxhash ${CMAKE_DL_LIBS})
else()
  target_sources(slabflow_device PRIVATE device/cuda_absent.cpp)
endif()

slabflow_library(comm comm SOURCES collective_file.cpp communicator.cpp rank_team.cpp USES slabflow_base MPI::MPI_CXX)

slabflow_library(run run
  SOURCES caller_arrays.cpp checked_job.cpp checksum.cpp thread_pool.cpp cpu_fallback.cpp device_messages.cpp exchange.cpp
    executor.cpp lane.cpp limits.cpp machine.cpp mover.cpp operator.cpp outputs.cpp pass_runner.cpp placement.cpp roots.cpp run.cpp
    same_job.cpp store.cpp table.cpp task_kernel.cpp
    resume/box_set.cpp resume/checkpoints.cpp resume/earlier_run.cpp resume/identity.cpp resume/record.cpp
    resume/remaining.cpp resume/saved_state.cpp resume/stamps.cpp resume/work_folder.cpp
  USES slabflow_plan slabflow_device slabflow_comm Threads::Threads)
target_link_libraries(slabflow_run PRIVATE PkgConfig::xxhash nlohmann_json::nlohmann_json)

foreach(target job graph plan comm)
  slabflow_optimize_only(slabflow_${target})
endforeach()
slabflow_optimize_only(slabflow_run run/checksum.cpp)
