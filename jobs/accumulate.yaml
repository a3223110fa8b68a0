# Adds two arrays of ones into a third, 100 times. Every element ends at 200.
inputs:
  a: {formula: 1, shape: [4096], dtype: float32}
  b: {formula: 1, shape: [4096], dtype: float32}
steps:
  loop:
    op: iterate
    state: {c: 0 * a}
    steps:
      more: {op: add, input: [c, a, b]}
    next: {c: more}
    times: 100
  least: min(loop.c)
  greatest: max(loop.c)
