# Change one for a build with --variant, as in `--variant python=3.13` or `--variant cuda_compiler_version=None`.
python: ["3.12"]
# None builds for the CPU alone.
cuda_compiler_version: ["12.9"]
cuda_compiler: [cuda-nvcc]
c_compiler_version: ["13"]
cxx_compiler_version: ["13"]
# The oldest C library that has renameat2.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
channel_sources: [conda-forge]
