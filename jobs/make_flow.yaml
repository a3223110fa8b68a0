# Generates a random, periodic velocity field for spectrum.yaml. Its energy falls with the wavenumber k as k^(-5/3),
# until it is damped at small scales. The field is filtered noise, and does not solve the equations of flow.
params: {edge: 64}
inputs:
  noise: {formula: random(1) - 0.5, shape: [3, edge, edge, edge]}
  k:
    formula: hypot(edge * hypot(fftfreq(index(0), edge), fftfreq(index(1), edge)), index(2))
    shape: [edge, edge, edge // 2 + 1]
steps:
  waves: {op: rfft, input: noise, axes: [1, 2, 3]}
  gain: {formula: "where(k > 0, edge ** 1.5 * k ** (-11 / 6) * exp(-(1.5 * k / edge) ** 2), 0)", dtype: float32}
  velocity: {op: irfft, input: gain * waves, axes: [1, 2, 3], length: edge}
  u: {op: select, input: velocity, select: "0"}
  v: {op: select, input: velocity, select: "1"}
  w: {op: select, input: velocity, select: "2"}
outputs:
  flow.h5: [u, v, w]
