# Locates beads in a noisy volume, to a fraction of an element. They stand on a lattice with a pitch of 32.
params: {depth: 64, edge: 128}
inputs:
  volume:
    formula: >
      100 + 40 * random(1)
      + 200 * exp(-((index(0) % 32 - 15.3) ** 2 + (index(1) % 32 - 11.6) ** 2 + (index(2) % 32 - 20) ** 2) / 8)
    shape: [depth, edge, edge]
    dtype: uint16
steps:
  smooth: {op: gaussian_filter, input: volume, sigma: 1}
  beads: {op: find_peaks, input: smooth, threshold: mean(smooth) + 6 * std(smooth), radius: 4}
  projection: {op: max, input: smooth, axes: [0]}
outputs:
  beads.csv: beads
  beads.png: projection
