# Filters a hyperstack from ImageJ or an OME-TIFF. The results keep its axes and its voxel size.
params:
  stack: stack.tif
  width: 1.5   # in pixels
  levels: 3
inputs:
  raw: ${stack}
steps:
  clean: {op: median_filter, input: raw, size: {y: 3, x: 3}}
  smooth: {op: gaussian_filter, input: clean, sigma: {y: width, x: width}, dtype: uint16}
outputs:
  ${stack.stem}_smooth.tif: smooth
  ${stack.stem}_smooth.ome.zarr: {save: smooth, levels: levels}
