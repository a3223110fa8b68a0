# Its checkpoint was taken on 2 ranks, in the middle of a pass that writes two compressed outputs in default chunks.
inputs:
  a: {formula: index(0) + index(1) // 100, shape: [48, 500, 600], dtype: uint8}
steps:
  b: {op: median_filter, input: a, size: [3, 1, 1]}
  half: b / 2
  total: sum(b)
outputs:
  in-a-pass.h5: {save: [b, total], compression: gzip, level: 9}
  half.h5: {save: half, compression: gzip, level: 9}
