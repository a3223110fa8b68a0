# This plugin uses only what an installed slabflow offers, and also builds as a project of its own:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(tomo LANGUAGES CXX)
  find_package(slabflow REQUIRED)
endif()

slabflow_add_plugin(tomo backprojection.cpp backprojection_cpu.cpp center.cpp fbp.cpp paganin.cpp plugin.cpp
  scan.cpp stripes.cpp)
slabflow_embed_sources(tomo tomo::headers slabflow/element.hpp backprojection.cuh shuffle.cuh)
