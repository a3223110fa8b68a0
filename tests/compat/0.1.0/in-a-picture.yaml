# Its checkpoint was taken on 2 ranks, when a part of the picture's samples had been made.
inputs:
  a: {formula: index(0) // 500 + index(1) // 10 + random(1), shape: [100000, 400], dtype: float32}
steps:
  b: {op: median_filter, input: a, size: 5, dtype: uint8}
outputs:
  in-a-picture.png: b
