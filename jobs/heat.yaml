# A hot disc cools into an insulated plate, until no element changes by more than `calm` in a round.
params: {edge: 256, calm: 0.01}
inputs:
  start:
    formula: where(hypot(index(0) - edge / 2, index(1) - edge / 3) < edge / 8, 100, 0)
    shape: [edge, edge]
    dtype: float32
steps:
  heat:
    op: iterate
    state: {u: start}
    steps:
      curve: {op: laplace, input: u}
      warmer: u + 0.2 * curve
    next: {u: warmer}
    times: 100_000
    until: max(abs(warmer - u)) < calm
    every: 10
  hottest: max(heat.u)
outputs:
  heat.h5: [heat]
