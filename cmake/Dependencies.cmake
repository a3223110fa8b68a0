# Finds the libraries. All that are needed and missing are named at once, with the command that installs them.
macro(slabflow_needs name is_found debian conda)
  if(NOT ${is_found})
    list(APPEND missing ${name})
    string(APPEND missing_from_debian " ${debian}")
    string(APPEND missing_from_conda " ${conda}")
  endif()
endmacro()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS C CXX)
slabflow_needs(MPI MPI_FOUND "libopenmpi-dev openmpi-bin" openmpi)
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 COMPONENTS C HL)
slabflow_needs(HDF5 HDF5_FOUND libhdf5-openmpi-dev "'hdf5=*=mpi_openmpi_*'")
find_package(Threads REQUIRED)
find_package(fmt QUIET)
slabflow_needs(fmt fmt_FOUND libfmt-dev fmt)
find_package(yaml-cpp QUIET)
slabflow_needs(yaml-cpp yaml-cpp_FOUND libyaml-cpp-dev yaml-cpp)
find_package(CLI11 QUIET)
slabflow_needs(CLI11 CLI11_FOUND libcli11-dev cli11)
find_package(nlohmann_json QUIET)
slabflow_needs(nlohmann-json nlohmann_json_FOUND nlohmann-json3-dev nlohmann_json)
find_package(PkgConfig)
slabflow_needs(pkg-config PKG_CONFIG_FOUND pkg-config pkg-config)
pkg_check_modules(deflate IMPORTED_TARGET libdeflate)
slabflow_needs(libdeflate deflate_FOUND libdeflate-dev libdeflate)
pkg_check_modules(xxhash IMPORTED_TARGET libxxhash)
slabflow_needs(xxHash xxhash_FOUND libxxhash-dev xxhash)
if(SLABFLOW_PYTHON_PACKAGE)
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
  slabflow_needs("the headers of Python 3.11 or later" Python_FOUND python3-dev python)
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "slabflow needs ${missing}. Load the modules for that, or run one of these:\n"
    "  sudo apt-get install${missing_from_debian}\n"
    "  conda install -c conda-forge${missing_from_conda}\n")
endif()

# The C library has iconv, but where GNU's is installed, as by conda, its header hides that one.
find_library(SLABFLOW_ICONV iconv)
# Without libpng there is no .png output.
find_package(PNG)
# Each of these that is absent turns its format or its filter off.
pkg_check_modules(tiff IMPORTED_TARGET libtiff-4>=4.5 pugixml)
pkg_check_modules(BLOSC IMPORTED_TARGET blosc>=1.16)
pkg_check_modules(LZ4 IMPORTED_TARGET liblz4)
pkg_check_modules(ZSTD IMPORTED_TARGET libzstd)
# Without ISA-L, libdeflate also writes the lowest levels of gzip.
pkg_check_modules(ISAL IMPORTED_TARGET libisal)
# Without hwloc, ranks take GPUs with no regard to which are near.
pkg_check_modules(hwloc IMPORTED_TARGET hwloc>=2.1)
# Without SLEEF, exp, log and their kin use the C library, one element at a time.
pkg_check_modules(sleef IMPORTED_TARGET sleef)

if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
