find_package(GTest REQUIRED)
# The interpreter must have NumPy, SciPy, h5py, PyYAML and pytest. Debian's packages are for Debian's own.
find_program(SLABFLOW_PYTHON NAMES python3 HINTS $ENV{VIRTUAL_ENV}/bin $ENV{CONDA_PREFIX}/bin /usr/bin)

function(slabflow_test_program name)
  add_executable(${name} ${ARGN})
  slabflow_publish_folder(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE slabflow_session slabflow_io)
  target_compile_options(${name} PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O0>)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${SLABFLOW_UNITY})
  add_dependencies(${name} ${SLABFLOW_PLUGINS})
endfunction()

slabflow_test_program(slabflow_tests
  support/main.cpp support/emulated_gpu.cpp support/jobs.cpp support/memory_formats.cpp
  unit/box_test.cpp unit/launch_test.cpp unit/limits_test.cpp unit/placement_test.cpp unit/plan_test.cpp
  mpi/device_messages_test.cpp mpi/filter_test.cpp mpi/formula_test.cpp mpi/fusion_test.cpp
  mpi/iterate_test.cpp mpi/library_test.cpp mpi/objects_test.cpp mpi/refine_test.cpp mpi/split_test.cpp mpi/sum_test.cpp
  mpi/transforms_test.cpp)
target_link_libraries(slabflow_tests PRIVATE GTest::gmock HDF5::HDF5 slabflow_cluster slabflow_shared)
if(hwloc_FOUND)
  target_sources(slabflow_tests PRIVATE unit/topology_test.cpp)
  target_link_libraries(slabflow_tests PRIVATE PkgConfig::hwloc)
endif()
slabflow_embed(slabflow_tests slabflow::test emulation_headers tests/support/emulated_cuda.hpp)
target_compile_definitions(slabflow_tests PRIVATE SLABFLOW_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
slabflow_test_program(time_step bench/time_step.cpp)
if(SLABFLOW_WITH_CUDA)
  slabflow_test_program(compile_kernels tools/compile_kernels.cpp)
  slabflow_test_program(tile_copies bench/tile_copies.cu)
  set_target_properties(tile_copies PROPERTIES CUDA_ARCHITECTURES 90)
  slabflow_test_program(refine_variants bench/refine_variants.cu)
  slabflow_publish_folder(refine_variants PRIVATE ${PROJECT_SOURCE_DIR}/plugins/refine)
  target_link_libraries(refine_variants PRIVATE refine_descent)
  set_target_properties(refine_variants PROPERTIES CUDA_ARCHITECTURES 90 CUDA_SEPARABLE_COMPILATION ON)
endif()

# Other builds only compile the harness, which needs libtiff.
if(tiff_FOUND)
  add_library(fuzz_harness OBJECT fuzz/parsers.cpp)
  target_link_libraries(fuzz_harness PUBLIC slabflow_load slabflow_io nlohmann_json::nlohmann_json PkgConfig::tiff)
endif()
if(SLABFLOW_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_parsers)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_harness -fsanitize=fuzzer)
endif()

slabflow_add_plugin(faulty tools/faulty_plugin.cpp)
target_link_libraries(faulty PRIVATE slabflow_options)
add_library(sized MODULE tools/sized_plugin.c)
target_link_libraries(sized PRIVATE slabflow_sdk)
add_library(other_site MODULE tools/other_site.cpp)
target_link_libraries(other_site PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
set_target_properties(faulty other_site sized PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tests)
add_subdirectory(compat)

set(outside_options -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  -DMPI_C_COMPILER=${MPI_C_COMPILER} -DSLABFLOW_CUDA=${SLABFLOW_WITH_CUDA} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  "-DCMAKE_COMPILE_WARNING_AS_ERROR=${SLABFLOW_WERROR}" -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON)
if(SLABFLOW_SANITIZE)
  list(APPEND outside_options -DCMAKE_C_FLAGS=-fsanitize=${SLABFLOW_SANITIZE}
    -DCMAKE_EXE_LINKER_FLAGS=${PROJECT_SOURCE_DIR}/cmake/keep_libraries.c)
endif()
file(GLOB_RECURSE installed_sources CONFIGURE_DEPENDS ../plugins/example/* ../plugins/tomo/* ../library/example/* ../core/sdk/* ../cmake/*)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/outside/built
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-outside ${PROJECT_BINARY_DIR} ${outside_options}
  DEPENDS build-outside ${installed_sources} slabflow slabflow_shared job_schema ${SLABFLOW_PLUGINS} VERBATIM)
add_custom_target(outside ALL DEPENDS ${PROJECT_BINARY_DIR}/outside/built)

set(settings SLABFLOW_BUILD=${PROJECT_BINARY_DIR} SLABFLOW_SANITIZE=${SLABFLOW_SANITIZE}
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
if(SLABFLOW_SANITIZE)
  # The sanitizers slow a run down severalfold, so there are fewer random cases.
  # Only the caller of an allocation is kept, so that no suppression can match a frame further up by accident.
  list(APPEND settings SLABFLOW_KILLS=6 SLABFLOW_SEEDS=20 SLABFLOW_CASES=1 ASAN_OPTIONS=exitcode=99:malloc_context_size=2
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt:print_suppressions=0
    UBSAN_OPTIONS=print_stacktrace=1:exitcode=99 TSAN_OPTIONS=halt_on_error=1)
endif()
if(SLABFLOW_SANITIZE MATCHES thread)
  # Open MPI's TCP transport takes two locks of its own in both orders.
  list(APPEND settings OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader)
endif()
function(slabflow_gtest name ranks filter)
  add_test(NAME ${name}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:slabflow_tests> --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77 TIMEOUT 1500 PROCESSORS ${ranks})
endfunction()

slabflow_gtest(unit 1 -*/cpu:*/cuda:*/emulated)
foreach(backend cpu cuda)
  foreach(ranks 1 2 3 5 7)
    slabflow_gtest(${backend}.ranks_${ranks} ${ranks} */${backend})
  endforeach()
endforeach()

add_test(NAME end_to_end COMMAND ${SLABFLOW_PYTHON} -m pytest -q -rs -n auto ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
set_tests_properties(end_to_end PROPERTIES ENVIRONMENT "${settings}" RUN_SERIAL ON)
if(SLABFLOW_SANITIZE)
  return()
endif()
if(SLABFLOW_PYTHON_PACKAGE)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -n auto ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python PROPERTIES ENVIRONMENT "${settings}" RUN_SERIAL ON)
endif()
# Each rank compiles the kernels for itself, which takes most of the time.
slabflow_gtest(emulated.fusions 1 */emulated-Objects*:Transforms*)
slabflow_gtest(emulated.kernels 1 Objects*/emulated:Transforms*/emulated)
slabflow_gtest(emulated.fusions.ranks_3 3 Fusion.NeverChangesABit/emulated)
add_test(NAME slurm
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-slurm ${SLABFLOW_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_slurm.py
    ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_workflows.py::test_snakemake
    ${CMAKE_CURRENT_SOURCE_DIR}/e2e/test_manual.py::test_a_page[slurm])
set_tests_properties(slurm PROPERTIES ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77 RUN_SERIAL ON)
