# Turns a tomography scan into attenuation, smooths it, and builds an adaptive mesh over the result.
# The defaults suit a file in the Data Exchange layout. For the file from make_scan.yaml, add --set group=/
params:
  scan: scan.h5
  group: /exchange/
  out: result.h5
inputs:
  raw: ${scan}:${group}data
  darks: ${scan}:${group}data_dark
  flats: ${scan}:${group}data_white
steps:
  dark: {op: mean, input: darks, axes: [0]}
  flat: {op: mean, input: flats, axes: [0]}
  offset: -dark
  signal: {op: add, input: [raw, offset]}
  attenuation: -log(signal / (flat - dark))
  average: mean(attenuation)
  smooth: {op: mean_filter, input: attenuation, size: 3}
  energy: {op: dot, input: [smooth, smooth]}
  mesh: {op: refine, input: smooth, tolerance: 0.25 * std(smooth), root: 32}
outputs:
  ${out}: [smooth, energy, mesh]
