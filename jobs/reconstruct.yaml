# Takes a raw tomography scan to slices, and builds an adaptive mesh over the middle one.
# The defaults suit a file in the Data Exchange layout. For the file from make_scan.yaml, add --set group=/
params:
  scan: scan.h5
  group: /exchange/
  out: slices
  outlier: 0.1   # a pixel that is so much brighter than the median around it, in transmission, is replaced
  stripes: 21    # over twice the width of the widest stripe
inputs:
  raw: ${scan}:${group}data
  darks: ${scan}:${group}data_dark
  flats: ${scan}:${group}data_white
  theta: ${scan}:${group}theta
steps:
  dark: {op: mean, input: darks, axes: [0]}
  flat: {op: mean, input: flats, axes: [0]}
  transmission: (raw - dark) / maximum(flat - dark, 1)
  usual: {op: median_filter, input: transmission, size: [1, 3, 3]}
  attenuation: -log(maximum(where(transmission - usual > outlier, usual, transmission), 1e-6))
  sinograms: {op: tomo.remove_stripes, input: attenuation, size: stripes}
  center: {op: tomo.find_center, input: sinograms, angles: theta}
  slices: {op: tomo.fbp, input: sinograms, angles: theta, center: center, filter: shepp-logan}
  middle: {op: take, input: slices, indices: "size(raw, 1) // 2"}
  calm: {op: gaussian_filter, input: middle, sigma: 2}
  mesh: {op: refine, input: calm, tolerance: 0.5 * std(calm)}
outputs:
  ${out}.h5: [slices, center]
  ${out}.png: middle
  ${out}_mesh.png: mesh
  ${out}_mesh.vtkhdf: mesh
