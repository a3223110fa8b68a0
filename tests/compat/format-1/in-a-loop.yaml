# Its checkpoint was taken in the middle of the loop.
inputs:
  start: {formula: index(), shape: [20, 30], dtype: int64}
steps:
  loop: {op: iterate, state: {u: start, n: 0}, next: {u: (u * 5 + n) % 1009, n: n + 1}, times: 20_000}
outputs:
  in-a-loop.npy: loop.u
