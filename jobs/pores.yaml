# Finds the pores in the slices of a reconstructed volume, where they are dark. It gives the porosity, the part of that
# which connects the first slice to the last, the distribution of pore sizes, and a table with a row for each pore.
params:
  volume: volume.h5:/volume
  voxel: 1        # its edge, in the unit of the results
  least_pore: 8   # in voxels
inputs:
  slices: ${volume}
steps:
  smooth: {op: gaussian_filter, input: slices, sigma: 1}
  threshold: {op: otsu, input: smooth}
  void: {op: remove_small_objects, input: smooth <= threshold, min_size: least_pore}
  porosity: mean(void)
  pores: {op: label, input: void}
  thickness: {op: local_thickness, input: void, spacing: voxel}
  sizes: {op: histogram, input: "where(void, thickness, nan)", bins: 32}
  table: {op: regionprops, input: pores.labels, intensity: thickness, spacing: voxel}
  # A bounding box lists its first index along each axis, and then its end along each.
  first_slice: {op: select, input: table.bbox, select: ":, 0"}
  end_slice: {op: take, input: table.bbox, axis: 1, indices: "size(table.bbox, 1) // 2"}
  spans: first_slice == 0 and end_slice == size(void, 0)
  connected_porosity: porosity * sum(where(spans, table.area, 0)) / sum(table.area)
outputs:
  pores.csv: [table.label, table.area, table.centroid, table.equivalent_diameter, table.mean, table.max, spans]
  pore_sizes.csv: sizes
  pores.png: {save: [smooth, pores.labels], labels: true}
