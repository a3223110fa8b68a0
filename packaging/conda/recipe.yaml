# The Python package and the command `slabflow`, with conda-forge's Open MPI and parallel HDF5. From the project's root:
#
#   rattler-build build --recipe packaging/conda --output-dir build/channel
#   conda create -n slabflow -c ./build/channel -c conda-forge slabflow
#
# variants.yaml chooses Python and CUDA. A build with CUDA also runs where there is no GPU.
context:
  version: "0.1.0"
  with_cuda: ${{ cuda_compiler_version != "None" }}

package:
  name: slabflow
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  string: ${{ "cuda" ~ (cuda_compiler_version | version_to_buildstring) if with_cuda else "cpu" }}_py${{ python | version_to_buildstring }}h${{ hash }}_${{ build_number }}
  skip: not linux
  script:
    # conda-forge's nvcc asks for every GPU that it knows. The project's own list builds in a fraction of the time.
    - unset CUDAARCHS
    # The default is make, one file at a time.
    - export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=$CPU_COUNT
    - >-
      $PYTHON -m pip install . --verbose --no-deps --no-build-isolation
      -C build-dir=build -C cmake.define.SLABFLOW_CUDA=${{ "ON" if with_cuda else "OFF" }}

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - if: with_cuda
      then: ${{ compiler("cuda") }}
    - cmake >=3.25
    - ninja
    - pkg-config
  host:
    - python
    - pip
    - scikit-build-core >=0.11
    - nanobind >=2.10
    - numpy
    - openmpi 5.*
    - hdf5 >=1.14 mpi_openmpi_*
    - libhwloc
    # Without this, pkg-config does not find hwloc.
    - libxml2-devel
    - if: with_cuda
      then:
        - cuda-version ${{ cuda_compiler_version }}.*
        - cuda-cudart-static
        - cuda-nvrtc-dev
        - cuda-nvtx-dev
    - yaml-cpp
    - cli11
    - fmt
    - nlohmann_json
    - xxhash
    - libdeflate
    - libiconv
    - sleef
    - libpng
    - libtiff
    - pugixml
    - zlib
    - zstd
    - lz4-c
    - blosc
    - isa-l
  run:
    - python
    - numpy >=1.24
  ignore_run_exports:
    # Nothing links to these.
    from_package: [numpy, cuda-nvtx-dev, libxml2-devel]

tests:
  - python:
      imports: [slabflow]
      pip_check: true
  - package_contents:
      bin: [slabflow]
      site_packages: [slabflow/operations.pyi, slabflow/py.typed]
  - script:
      content: python check_install.py ${{ version }} ${{ "cuda" if with_cuda else "cpu" }}
      env:
        # Containers often run as root, and may have one core and no ssh.
        OMPI_ALLOW_RUN_AS_ROOT: "1"
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1"
        PRTE_MCA_rmaps_default_mapping_policy: ":oversubscribe"
        PRTE_MCA_plm_ssh_agent: "false"
    files:
      recipe: [check_install.py]

about:
  summary: Pipelines over large arrays, on GPUs and across MPI ranks, with the same bits on any split
