# Every section, and every operation with its options. everything.h5 is what it gave.
version: 1
params: {rows: 24, sizes: [3, 5], name: runs/everything.yaml}
inputs:
  a: {formula: 100 * random(1) + 9 * index(0), shape: [rows, 40], dtype: uint16}
  x: {formula: index() ** 2 + 1, shape: [40], dtype: float64}
steps:
  b: where(a % 7 == 0, nan, sqrt(a) - mean(a) / 100)
  narrow: {formula: a * 2.5, dtype: uint8}
  added: {op: add, input: [a, a, x]}
  dotted: {op: dot, input: [a, a]}
  summed: {op: sum, input: b, axes: [0], keepdims: true, skip_nan: true}
  average: {op: mean, input: a, axes: [-1]}
  variance: {op: var, input: a, ddof: 1}
  spread: {op: std, input: b, skip_nan: true}
  length: {op: norm, input: a}
  least: {op: min, input: a, axes: [1]}
  most: {op: max, input: a}
  lowest: {op: argmin, input: b, skip_nan: true}
  highest: {op: argmax, input: a}
  upper: {op: percentile, input: a, q: 90}
  middle: {op: median, input: a, axes: [0]}
  counts: {op: histogram, input: a, bins: 8, range: [0, most]}
  level: {op: otsu, input: a, bins: 64}
  boxed: {op: uniform_filter, input: a, size: "${sizes}", mode: [wrap, mirror]}
  blurred: {op: gaussian_filter, input: a, sigma: [0, 1.5], order: [0, 1], truncate: 3}
  convolved: {op: convolve, input: a, weights: [1, 2, 3, 4], mode: constant, cval: level}
  correlated: {op: correlate, input: a, weights: [[1, 0], [2, -1]], mode: keep}
  edges: {op: sobel, input: a, axis: all, mode: nearest}
  curved: {op: laplace, input: a, spacing: [1, 2]}
  sloped: {op: gradient, input: a, axis: 1, spacing: [1, x]}
  ranked: {op: median_filter, input: a, size: 3}
  eroded: {op: minimum_filter, input: a, size: 2}
  dilated: {op: maximum_filter, input: a, size: [1, 5], dtype: float32}
  binned: {op: bin, input: a, factor: [2, 3]}
  part: {op: select, input: a, select: "1::3, None, -5:"}
  taken: {op: take, input: a, axis: 0, where: least > 50}
  mesh: {op: refine, input: a, tolerance: 2 * std(a), tag: a > 290, root: 16, min_size: 2}
  peaks: {op: find_peaks, input: a, threshold: upper, radius: 2}
  loop:
    op: iterate
    state: {u: a * 1.0, n: 0}
    steps: {halved: u / 2}
    next: {u: halved, n: n + 1}
    times: 1_000
    until: max(halved) < 1
    every: 2
outputs:
  ${name.stem}.h5:
    save: [a, b, narrow, added, dotted, summed, average, variance, spread, length, least, most, lowest, highest, upper,
      middle, counts, level, boxed, blurred, convolved, correlated, edges, curved, sloped, ranked, eroded, dilated,
      binned, part, taken, mesh, mesh.image, mesh.level, peaks, loop]
    compression: gzip
    level: 6
    attributes: {a: {units: counts}}
slurm:
  nodes: 2
  gpus_per_node: 4
  cpus_per_rank: 8
  time: "00:30:00"
  partition: gpu
  account: lab
  memory: 64G
  options: [--constraint=h100]
  setup: [module load cuda]
