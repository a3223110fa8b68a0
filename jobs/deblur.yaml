# Richardson-Lucy deconvolution with a measured point spread, such as the image of one bead.
# Its middle element stands for no shift, so the bead should lie there.
params:
  data: blurred.h5
  spread: ${data}:/psf
  background: 0   # the camera's offset in the point spread
  rounds: 20
inputs:
  image: ${data}:/image
  bead: ${spread}
steps:
  light: maximum(bead - 1.0 * background, 0)
  restored: {op: richardson_lucy, input: image, psf: light / sum(light), iterations: rounds}
outputs:
  deblurred.h5: restored
