# Generates a diffraction frame for detector.yaml: powder rings, sharp spots, and gaps between the detector's modules.
params: {beam_row: 120, beam_column: 170}
inputs:
  radius: {formula: "hypot(index(1) - beam_row, index(2) - beam_column)", shape: [1, 256, 384]}
  in_gap: {formula: index(1) % 132 >= 124 or index(2) % 130 >= 124, shape: [1, 256, 384]}
  crystals: {formula: random(1) < 0.0005, shape: [1, 256, 384]}
steps:
  rings: 1000 * (3 * exp(-(radius - 45) ** 2 / 30) + 2 * exp(-(radius - 78) ** 2 / 30) + exp(-(radius - 135) ** 2 / 30))
  spots: {op: gaussian_filter, input: 60000.0 * crystals, sigma: [0, 0.8, 0.8]}
  signal: 50 + 600 * exp(-radius / 50) + rings + spots
  counts: {formula: signal + 3 * sqrt(signal) * (random(2) - 0.5), dtype: uint32}
  data: {formula: "where(in_gap, 4294967295, counts)", dtype: uint32}
outputs:
  frames.h5: {save: {/entry/data/data: data}}
