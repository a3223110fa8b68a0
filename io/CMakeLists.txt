slabflow_library(io .
  SOURCES formats.cpp shared_file.cpp csv/sink.cpp
    hdf5/attributes.cpp hdf5/chunk_encoder.cpp hdf5/handle.cpp hdf5/result_file.cpp hdf5/sink.cpp hdf5/source.cpp
    hdf5/virtual_sources.cpp hdf5/vtk.cpp
  USES slabflow_run)
target_link_libraries(slabflow_io PRIVATE HDF5::HDF5 PkgConfig::deflate)
if(PNG_FOUND)
  target_sources(slabflow_io PRIVATE png/picture.cpp png/sink.cpp)
  target_compile_definitions(slabflow_io PRIVATE SLABFLOW_WITH_PNG)
  target_link_libraries(slabflow_io PRIVATE PNG::PNG)
endif()
