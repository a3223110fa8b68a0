# A plugin as a project of its own. It needs only an installed slabflow:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(slabflow REQUIRED)
slabflow_add_plugin(example DEVICE_LAUNCHES parity_offset.cu)
slabflow_add_plugin(texture roughness.cu)
slabflow_add_plugin(masked masked_mean.cu)
