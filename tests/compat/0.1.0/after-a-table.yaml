# Its checkpoint was taken on 2 ranks, after the table was complete and in the middle of a pass that needs its count.
inputs:
  a: {formula: "index(0) // 100 + 50 * (index() % 100003 == 0)", shape: [4000, 2000], dtype: uint8}
steps:
  peaks: {op: find_peaks, input: a, threshold: 45}
  b: {op: median_filter, input: shifted, size: [1, 7]}
  shifted: a + peaks.count
  total: sum(b)
  scaled: peaks.value + total
outputs:
  after-a-table.h5: [peaks, total, scaled]
