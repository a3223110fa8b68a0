# Generates a noisy volume of porous rock for pores.yaml. The rock is bright, and the pores are dark.
params: {edge: 128}
inputs:
  noise: {formula: random(1), shape: [edge, edge, edge]}
steps:
  texture: {op: gaussian_filter, input: noise, sigma: 2, mode: wrap}
  solid: texture > mean(texture) - 1.1 * std(texture)
  blurred: {op: gaussian_filter, input: solid, sigma: 0.7}
  volume: {formula: 40 + 130 * blurred + 50 * random(2), dtype: uint8}
outputs:
  volume.h5: volume
