# Its checkpoint was taken after a threshold of integers, which that release put at the centre of one of 256 bins.
inputs:
  a: {formula: index() % 7 + 1000 * (index(0) % 2) + 2000 * (index() == 0), shape: [4000, 2000], dtype: uint16}
steps:
  level: {op: otsu, input: a}
  above: a > level
  smooth: {op: median_filter, input: above, size: [1, 7]}
outputs:
  after-otsu.h5: {save: [level, above, smooth], compression: gzip, level: 9}
