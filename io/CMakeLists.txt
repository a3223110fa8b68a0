slabflow_library(io .
  SOURCES dimensions.cpp formats.cpp framed_sink.cpp provenance.cpp readers.cpp shared_file.cpp storage_options.cpp units.cpp
    codecs/encoder.cpp codecs/filters.cpp codecs/shuffle.cpp
    hdf5/attributes.cpp hdf5/catalog.cpp hdf5/conventions.cpp hdf5/copy.cpp hdf5/dataset.cpp hdf5/driver.cpp
    hdf5/external_storage.cpp hdf5/extras.cpp hdf5/filters.cpp hdf5/handle.cpp hdf5/listing.cpp hdf5/netcdf.cpp
    hdf5/options.cpp hdf5/result_file.cpp hdf5/snapshot.cpp hdf5/stored_chunks.cpp hdf5/sink.cpp hdf5/source.cpp
    hdf5/axes.cpp hdf5/scales.cpp hdf5/virtual_dataset.cpp hdf5/vtk_layout.cpp hdf5/vtk_sink.cpp
    mrc/mrc.cpp netcdf3/header.cpp netcdf3/source.cpp npy/header.cpp npy/npy.cpp raw/raw.cpp svg/svg.cpp
    read/chunk_cache.cpp read/chunked_source.cpp read/conventions.cpp read/decoded_source.cpp read/frames.cpp
    read/cf.cpp read/joined_axis.cpp read/reader.cpp read/mosaic.cpp read/plain_source.cpp read/stored_type.cpp
    text/layout.cpp text/marked_rows.cpp text/notation.cpp text/numbers.cpp text/options.cpp text/preamble.cpp
    text/scanner.cpp text/sink.cpp text/source.cpp text/sweep_table.cpp text/text_in_file.cpp text/values.cpp
    zarr/chunks.cpp zarr/layout.cpp zarr/metadata.cpp zarr/ome.cpp zarr/sink.cpp zarr/source.cpp
  USES slabflow_comm)
target_link_libraries(slabflow_io PRIVATE slabflow_chart slabflow_job slabflow_formula HDF5::HDF5 ${HDF5_C_HL_LIBRARIES}
  PkgConfig::deflate nlohmann_json::nlohmann_json)
if(PNG_FOUND)
  target_sources(slabflow_io PRIVATE png/panel.cpp png/picture.cpp png/sheet.cpp png/sink.cpp)
  target_compile_definitions(slabflow_io PRIVATE SLABFLOW_WITH_PNG)
  target_link_libraries(slabflow_io PRIVATE PNG::PNG)
endif()
if(tiff_FOUND)
  target_sources(slabflow_io PRIVATE tiff/conventions.cpp tiff/ome.cpp tiff/pages.cpp tiff/samples.cpp tiff/series.cpp
    tiff/calibration.cpp tiff/directories.cpp tiff/sink.cpp tiff/source.cpp)
  target_compile_definitions(slabflow_io PRIVATE SLABFLOW_WITH_TIFF)
  target_link_libraries(slabflow_io PRIVATE PkgConfig::tiff)
endif()
foreach(codec BLOSC ISAL LZ4 ZSTD)
  if(${codec}_FOUND)
    target_compile_definitions(slabflow_io PRIVATE SLABFLOW_WITH_${codec})
    target_link_libraries(slabflow_io PRIVATE PkgConfig::${codec})
  endif()
endforeach()

# This lets GCC inline the small methods that the text reader calls for every character.
target_compile_options(slabflow_io PRIVATE -fno-semantic-interposition)
slabflow_optimize_only(slabflow_io codecs/filters.cpp codecs/shuffle.cpp png/picture.cpp read/stored_type.cpp
  text/numbers.cpp text/scanner.cpp tiff/samples.cpp)
