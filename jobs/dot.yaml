# The dot product of 0...7 with itself: 140.
params: {length: 8}
inputs:
  a: {formula: index(), shape: [length]}
steps:
  product: {op: dot, input: [a, a]}
