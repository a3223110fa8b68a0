# A difference of Gaussians brings out spots of one size in a volume, and a maximum projection shows them.
params: {volume: volume.h5, sigma: 1.5}
inputs:
  stack: ${volume}
steps:
  narrow: {op: gaussian_filter, input: stack, sigma: sigma}
  wide: {op: gaussian_filter, input: stack, sigma: 1.6 * sigma}
  difference: narrow - wide
  projection: {op: max, input: difference, axes: [0]}
outputs:
  spots.h5: projection
