# Richardson-Lucy deconvolution written out as a loop, to start a variant from. deblur.yaml uses the operation.
# The point spread function should sum to 1.
params: {data: blurred.h5, rounds: 20}
inputs:
  image: ${data}:/image
  psf: ${data}:/psf
steps:
  restored:
    op: iterate
    state: {estimate: 0.0 * image + mean(image)}
    steps:
      blurred: {op: convolve, input: estimate, weights: psf}
      ratio: image / maximum(blurred, 1e-12)
      correction: {op: correlate, input: ratio, weights: psf}
    next: {estimate: estimate * correction}
    times: rounds
outputs:
  deconvolved.h5: restored.estimate
