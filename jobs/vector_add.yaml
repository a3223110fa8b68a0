# i + i² for ten integers.
inputs:
  i: {formula: index(), shape: [10], dtype: int32}
steps:
  squares: i ** 2
  total: {op: add, input: [i, squares]}
outputs:
  vector_add.h5: total
