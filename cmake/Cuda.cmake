# Enables CUDA if it is wanted and found, and sets SLABFLOW_WITH_CUDA.
set(SLABFLOW_WITH_CUDA OFF)
if(SLABFLOW_CUDA AND NOT CMAKE_CUDA_COMPILER)
  find_program(SLABFLOW_NVCC NAMES $ENV{CUDACXX} nvcc HINTS $ENV{CUDA_HOME}/bin PATHS /usr/local/cuda/bin)
  if(SLABFLOW_NVCC)
    set(CMAKE_CUDA_COMPILER ${SLABFLOW_NVCC})
  elseif(NOT SLABFLOW_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "SLABFLOW_CUDA is ON, but nvcc was not found. Set CUDA_HOME.")
  endif()
endif()

if(SLABFLOW_CUDA AND CMAKE_CUDA_COMPILER)
  # Machine code for Turing, Ampere and Hopper, and PTX for whatever comes later.
  set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90" CACHE STRING "GPU architectures")
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  # CMake 3.25 does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  set(SLABFLOW_WITH_CUDA ON)
endif()
message(STATUS "CUDA back end: ${SLABFLOW_WITH_CUDA}")
