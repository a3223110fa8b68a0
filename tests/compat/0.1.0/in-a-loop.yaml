# Its checkpoint was taken on 2 ranks, in the middle of a loop with a window, a scalar state and a test.
inputs:
  start: {formula: index() * index() % 1009, shape: [20, 30], dtype: int64}
steps:
  loop:
    op: iterate
    state: {u: start, n: 0}
    steps:
      top: {op: maximum_filter, input: u, size: [3, 1], mode: wrap}
    next: {u: (u * 5 + top + n) % 1009, n: n + 1}
    times: 5000
    until: max(u) > 1009
    every: 7
outputs:
  in-a-loop.h5: loop
