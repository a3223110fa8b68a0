# All that slabflow needs to build and to run its tests, for a machine where one is not root. ./dev uses it there.
name: slabflow
channels: [conda-forge, nodefaults]
dependencies:
  - gcc_linux-64=13
  - gxx_linux-64=13
  - cmake>=3.25
  - ninja
  - pkg-config
  - openmpi=5
  - hdf5>=1.14=mpi_openmpi_*
  - cuda-version=12.*
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - yaml-cpp
  - cli11
  - fmt
  - nlohmann_json
  - xxhash
  - libdeflate
  - sleef
  - libpng
  - libtiff
  - pugixml
  - zlib
  - zstd
  - lz4-c
  - blosc
  - isa-l
  - libhwloc
  # Without this, pkg-config does not find hwloc.
  - libxml2-devel
  # For the tests.
  - gtest
  - gmock
  - python
  - numpy
  - scipy
  - h5py
  - pyyaml
  - pytest
  - pytest-xdist
  - pillow
  - tifffile
  - jsonschema
