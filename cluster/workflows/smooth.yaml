params: {scan: scan.h5, sigma: 1.5}
inputs:
  raw: ${scan}
steps:
  smooth: {op: gaussian_filter, input: raw, sigma: sigma}
  energy: {op: dot, input: [smooth, smooth]}
outputs:
  ${scan.stem}_smooth.h5: [smooth, energy]
