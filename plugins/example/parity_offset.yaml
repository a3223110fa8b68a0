# Checks parity_offset against a formula: `wrong` is 0. The default is 2^29 values.
params: {count: 536_870_912, even: 100, odd: 200}
plugins: [build/example.so]
inputs:
  values: {formula: index(), shape: [count], dtype: int32}
steps:
  shifted: {op: example.parity_offset, input: values, even: even, odd: odd}
  wrong: sum(shifted != values + where(index() % 2 == 0, even, odd))
  total: sum(shifted)
