params: {library: none}
plugins: ["${library}"]
inputs:
  a: {formula: index() * 7 % 11, shape: [30, 40], dtype: float64}
  row: {formula: index(), shape: [40], dtype: float64}
steps:
  blended: {op: old.mix, input: a, other: row, gain: max(a), negate: true}
  tapped: {op: old.taps, input: a, axis: 0, weights: [1, 2, 3], way: back, step: [2, 1], mode: wrap}
  top: {op: old.top, input: a}
outputs:
  plugin.h5: [blended, tapped, top]
