# Splits touching cells in each frame of a time series, and counts and measures them. Cells are bright and round.
params:
  movie: movie.tif
  radius: 4   # in pixels: no cell is smaller
inputs:
  frames: ${movie}
steps:
  smooth: {op: gaussian_filter, input: frames, sigma: [0, 1, 1]}
  threshold: {op: otsu, input: smooth, axes: [1, 2], keepdims: true}
  inside: {op: fill_holes, input: smooth > threshold, axes: [1, 2]}
  depth: {op: distance_transform, input: inside, axes: [1, 2]}
  # A cell's centre is the deepest point within its radius. Centres that lie close together count as one.
  deepest: {op: maximum_filter, input: depth, size: [1, 2 * radius + 1, 2 * radius + 1]}
  centres: {op: maximum_filter, input: depth == deepest and depth >= radius, footprint: ball, size: [1, 5, 5]}
  markers: {op: label, input: centres, axes: [1, 2]}
  cells: {op: watershed, input: -depth, markers: markers.labels, mask: inside, axes: [1, 2]}
  table: {op: regionprops, input: cells, intensity: frames, axes: [1, 2]}
  frame: {op: select, input: table.bbox, select: ":, 0"}
  count: {op: sum, input: table.area > 0, by: frame, groups: "size(frames, 0)"}
  mean_area: {op: mean, input: table.area, by: frame, groups: "size(frames, 0)"}
outputs:
  cells.csv: [table.label, frame, table.area, table.centroid, table.axis_lengths, table.mean]
  frames.csv: [count, mean_area]
  cells.png: {save: [frames, cells], labels: true}
