set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C CXX)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
# The C library has iconv, but where GNU's is installed, as by conda, its header hides that one.
find_library(SLABFLOW_ICONV iconv)
# Without libpng there is no .png output.
find_package(PNG)
find_package(PkgConfig REQUIRED)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
# Each of these that is absent turns its format or its filter off.
pkg_check_modules(tiff IMPORTED_TARGET libtiff-4>=4.5 pugixml)
pkg_check_modules(BLOSC IMPORTED_TARGET blosc>=1.16)
pkg_check_modules(LZ4 IMPORTED_TARGET liblz4)
pkg_check_modules(ZSTD IMPORTED_TARGET libzstd)
# Without ISA-L, libdeflate also writes the lowest levels of gzip.
pkg_check_modules(ISAL IMPORTED_TARGET libisal)
# Without SLEEF, exp, log and their kin use the C library, one element at a time.
pkg_check_modules(sleef IMPORTED_TARGET sleef)

if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
