# Flat-field correction of an NXtomo-style stack, whose key array marks projections (0), flats (1) and darks (2).
# Then outlier removal, smoothing, an Otsu threshold, and the share of each projection that the sample leaves bright.
params:
  scan: scan.nxs
  group: /entry/instrument/detector/
  outlier: 0.2
inputs:
  frames: ${scan}:${group}data
  key: ${scan}:${group}image_key
steps:
  raw: {op: take, input: frames, axis: 0, where: key == 0}
  flats: {op: take, input: frames, axis: 0, where: key == 1}
  darks: {op: take, input: frames, axis: 0, where: key == 2}
  flat: {op: mean, input: flats, axes: [0]}
  dark: {op: mean, input: darks, axes: [0]}
  corrected: (raw - dark) / (flat - dark)
  typical: {op: median_filter, input: corrected, size: [1, 3, 3]}
  clean: where(abs(corrected - typical) > outlier, typical, corrected)
  smooth: {op: gaussian_filter, input: clean, sigma: [0, 1, 1]}
  threshold: {op: otsu, input: smooth}
  bright: smooth > threshold
  fraction: {op: mean, input: bright, axes: [1, 2]}
outputs:
  corrected.h5: [smooth, threshold, fraction]
