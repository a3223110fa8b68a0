# A rippled blast front, refined where its gradient is steep: for ParaView, and as a picture.
params: {edge: 1024}
inputs:
  y: {formula: 2 * index(0) / edge - 0.625, shape: [edge * 5 // 8, 1]}
  x: {formula: 2 * index(0) / edge - 0.8, shape: [edge]}
steps:
  radius: hypot(x, y) * (1 + 0.06 * sin(7 * atan2(y, x)))
  density: 1 + 0.4 * x + (0.5 + 9 * radius ** 2) * (1 - tanh(300 * (radius - 0.5))) / 2
  slope: {op: gradient, input: density, axis: all, spacing: 2 / edge}
  front: slope > 40
  mesh: {op: refine, input: density, tag: front, tolerance: 0.4, min_size: 4}
outputs:
  shock.vtkhdf: {save: mesh, spacing: 2 / edge}
  shock.png: mesh
