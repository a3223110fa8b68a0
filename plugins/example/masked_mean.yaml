params: {mode: reflect}
plugins: [build/masked.so]
inputs:
  noise: {formula: random(1), shape: [12, 40, 50]}
steps:
  smooth: {op: masked.mean, input: [noise, noise < 0.7], radius: 2, mode: "${mode}"}
  fewest: min(smooth.count)
outputs:
  masked.h5: [noise, smooth]
