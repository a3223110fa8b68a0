params: {radius: 2}
plugins: [build/texture.so]
inputs:
  noise: {formula: random(1), shape: [12, 40, 50]}
steps:
  rough: {op: texture.roughness, input: noise, radius: radius, mode: wrap}
  typical: mean(rough)
outputs:
  rough.h5: [noise, rough]
