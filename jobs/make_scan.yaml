# Generates a small tomography scan for main.yaml and reconstruct.yaml:
# a bead that circles inside a rod, with dark and flat frames.
params:
  out: scan.h5
  angles: 180
  rows: 64
  columns: 256
inputs:
  angle: {formula: index(0) * pi / angles, shape: [angles, 1, 1]}
  theta: {formula: index(0) * 180 / angles, shape: [angles]}
  z: {formula: 2 * index(0) / rows - 1, shape: [rows, 1]}
  x: {formula: 2 * index(0) / columns - 1, shape: [columns]}
  data_dark: {formula: 100 + 4 * random(1), shape: [10, rows, columns], dtype: uint16}
  data_white: {formula: 30000 + 200 * random(2), shape: [10, rows, columns], dtype: uint16}
steps:
  rod: sqrt(maximum(0.6 - x ** 2, 0))
  bead: sqrt(maximum(0.04 - (x - 0.5 * cos(angle)) ** 2 - (z / 4) ** 2, 0))
  data: {formula: 100 + 30000 * exp(-0.4 * rod - 3 * bead) + 60 * random(3), dtype: uint16}
outputs:
  ${out}: [data, data_dark, data_white, theta]
