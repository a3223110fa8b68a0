# Two chemicals react and diffuse on a torus, and grow a pattern from a few seeds. Each snapshot goes straight to the file.
params: {edge: 256, feed: 0.035, kill: 0.06, rounds: 8000, snapshot: 500}
inputs:
  seeds: {formula: random(7) < 0.002, shape: [edge, edge]}
steps:
  patches: {op: maximum_filter, input: seeds, size: 5, mode: wrap}
  start: {formula: 0.25 * patches, dtype: float32}
  reaction:
    op: iterate
    state: {u: 1 - 2 * start, v: start}
    steps:
      spread_u: {op: laplace, input: u, mode: wrap}
      spread_v: {op: laplace, input: v, mode: wrap}
      made: u * v * v
    next:
      u: u + 0.16 * spread_u - made + feed * (1 - u)
      v: v + 0.08 * spread_v + made - (feed + kill) * v
    times: rounds
    record:
      frames: {value: v, every: snapshot}
      amount: {value: mean(v), every: snapshot}
outputs:
  gray_scott.h5: [reaction.frames, reaction.amount]
  gray_scott.png: reaction.v
