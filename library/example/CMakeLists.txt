# A simulation as a project of its own. It needs only an installed slabflow, and the MPI that slabflow was built with:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && mpirun -n 4 build/simulation
cmake_minimum_required(VERSION 3.25)
project(simulation LANGUAGES C)

find_package(slabflow REQUIRED)
find_package(MPI REQUIRED)
add_executable(simulation simulation.c)
target_link_libraries(simulation PRIVATE slabflow::slabflow MPI::MPI_C)
