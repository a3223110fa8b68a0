# Its checkpoint was taken in the middle of a pass that writes, sums and fills a table.
inputs:
  a: {formula: "(index(0) // 100 + 50 * (index() % 1000003 == 0))", shape: [4000, 2000], dtype: uint8}
steps:
  b: {op: maximum_filter, input: a, size: [1, 3]}
  energy: {op: dot, input: [a, b]}
  peaks: {op: find_peaks, input: a, threshold: 45}
outputs:
  in-a-pass.h5: {save: [b, energy, peaks], compression: gzip, level: 6, chunks: [100, 2000]}
