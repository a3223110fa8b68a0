add_library(slabflow_sdk INTERFACE)
add_library(slabflow::sdk ALIAS slabflow_sdk)
target_include_directories(slabflow_sdk INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk>)
target_compile_features(slabflow_sdk INTERFACE cxx_std_20)
# Bits must not depend on what a compiler chooses to fuse: code writes fma where it means it.
target_compile_options(slabflow_sdk INTERFACE $<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off>
  $<$<COMPILE_LANGUAGE:CUDA>:-fmad=false --expt-relaxed-constexpr -Xcompiler=-ffp-contract=off>)

slabflow_library(base base
  SOURCES annotation.cpp array_in_file.cpp boundary.cpp box.cpp box_set.cpp cf_time.cpp checksum.cpp
    copy.cpp encoding.cpp file.cpp hash.cpp host_array.cpp
    name_order.cpp nan.cpp patterns.cpp region.cpp source.cpp text.cpp version.cpp view.cpp
  USES slabflow_sdk fmt::fmt $<$<BOOL:${SLABFLOW_ICONV}>:${SLABFLOW_ICONV}>)
target_link_libraries(slabflow_base PRIVATE PkgConfig::xxhash)
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS SLABFLOW_VERSION="${PROJECT_VERSION}")

slabflow_library(chart chart SOURCES chart.cpp USES slabflow_base)

slabflow_library(job job SOURCES job.cpp tree.cpp trials.cpp yaml.cpp USES slabflow_base)
target_link_libraries(slabflow_job PRIVATE yaml-cpp::yaml-cpp)

slabflow_library(formula formula
  SOURCES builder.cpp compile.cpp complex.cpp cpu_loops.cpp cpu_transcendental.cpp cuda_source.cpp decoding.cpp
    kernel.cpp program.cpp syntax.cpp
  USES slabflow_base)
slabflow_embed(slabflow_formula slabflow::formula formula_headers
  core/formula/kernel.cuh core/formula/element_math.hpp core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh)
if(sleef_FOUND)
  target_compile_definitions(slabflow_formula PRIVATE SLABFLOW_WITH_SLEEF)
  target_link_libraries(slabflow_formula PRIVATE PkgConfig::sleef)
endif()

slabflow_library(fusion fusion SOURCES cuda_source.cpp kernel.cpp layout.cpp USES slabflow_formula)
slabflow_embed(slabflow_fusion slabflow::fusion fusion_headers core/fusion/strip.cuh
  core/formula/kernel.cuh core/formula/element_math.hpp core/sdk/slabflow/element.hpp core/sdk/slabflow/private/rows.cuh)

slabflow_library(graph graph
  SOURCES access.cpp annotations.cpp builder.cpp calendar.cpp
    expansion.cpp graph.cpp invocation.cpp lengths.cpp loops.cpp operations.cpp
    registry.cpp select.cpp selection.cpp shapes.cpp
  USES slabflow_formula ${CMAKE_DL_LIBS})

slabflow_library(load load
  SOURCES axes.cpp inputs.cpp load.cpp manual.cpp names.cpp options.cpp outputs.cpp steps.cpp sweep.cpp
  USES slabflow_job slabflow_graph)

slabflow_library(plan plan
  SOURCES arena.cpp blocks.cpp cuts.cpp fallback.cpp fused_terms.cpp fusions.cpp granules.cpp machine_model.cpp places.cpp plan.cpp
    prediction.cpp readers.cpp regions.cpp rounds.cpp schedule.cpp split.cpp summary.cpp tasks.cpp traffic.cpp
  USES slabflow_graph slabflow_fusion)

slabflow_library(device device SOURCES cpu.cpp device.cpp meter.cpp pooled_device.cpp USES slabflow_base)
if(SLABFLOW_WITH_CUDA)
  target_sources(slabflow_device PRIVATE device/box_kernels.cu device/compiler.cpp device/cuda.cpp device/modules.cpp)
  target_compile_definitions(slabflow_device PRIVATE SLABFLOW_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(slabflow_device PRIVATE CUDA::cudart_static PkgConfig::xxhash ${CMAKE_DL_LIBS})
else()
  target_sources(slabflow_device PRIVATE device/cuda_absent.cpp)
endif()

slabflow_library(comm comm SOURCES collective_file.cpp communicator.cpp rank_team.cpp USES slabflow_base MPI::MPI_CXX)

slabflow_library(machine machine
  SOURCES device_messages.cpp limits.cpp machine.cpp placement.cpp shared_machine.cpp thread_pool.cpp topology.cpp
  USES slabflow_device slabflow_comm Threads::Threads)
if(hwloc_FOUND)
  target_compile_definitions(slabflow_machine PRIVATE SLABFLOW_WITH_HWLOC)
  target_link_libraries(slabflow_machine PRIVATE PkgConfig::hwloc)
endif()

slabflow_library(data data
  SOURCES caller_array.cpp exchange.cpp keyed_state.cpp mover.cpp progress.cpp sorted_rows.cpp store.cpp table.cpp
  USES slabflow_machine)

slabflow_library(execute execute
  SOURCES cpu_fallback.cpp fused_run.cpp lane.cpp lane_pool.cpp nan_watch.cpp operator.cpp pass_runner.cpp read_back.cpp
    rehearsal.cpp roots.cpp task_kernel.cpp totals.cpp
  USES slabflow_data slabflow_plan)

slabflow_library(publish publish SOURCES outputs.cpp stripes.cpp work_folder.cpp USES slabflow_comm)

slabflow_library(checkpoint checkpoint
  SOURCES identity.cpp record.cpp record_file.cpp saved_array.cpp stamps.cpp
  USES slabflow_data slabflow_publish)
target_link_libraries(slabflow_checkpoint PRIVATE nlohmann_json::nlohmann_json)

slabflow_library(session session
  SOURCES caller_arrays.cpp checked_job.cpp checkpoints.cpp earlier_run.cpp executor.cpp fingerprints.cpp loop_runner.cpp
    remaining.cpp replay.cpp report.cpp run.cpp same_job.cpp stage_runner.cpp
  USES slabflow_load slabflow_execute slabflow_checkpoint)

foreach(target chart job fusion graph load plan comm machine execute publish checkpoint session)
  slabflow_optimize_only(slabflow_${target})
endforeach()
slabflow_compile_together(slabflow_base base/annotation.cpp base/cf_time.cpp
  base/array_in_file.cpp base/boundary.cpp base/box.cpp base/box_set.cpp
  base/encoding.cpp base/file.cpp base/host_array.cpp base/name_order.cpp base/patterns.cpp base/region.cpp base/source.cpp
  base/text.cpp base/view.cpp)
slabflow_optimize_only(slabflow_device)
slabflow_optimize_only(slabflow_formula formula/cpu_loops.cpp formula/cpu_transcendental.cpp formula/kernel.cpp)
slabflow_optimize_only(slabflow_data data/sorted_rows.cpp)
