# The sum of two matrices, and of all its elements.
params: {rows: 300, columns: 200}
inputs:
  a: {formula: index(0), shape: [rows, columns], dtype: float32}
  b: {formula: index(1) / 2, shape: [rows, columns], dtype: float32}
steps:
  c: {op: add, input: [a, b]}
  total: {op: sum, input: c}
outputs:
  matrix_sum.h5: [c, total]
