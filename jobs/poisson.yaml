# The potential of two opposite charges in a grounded box, by conjugate gradients, with the residual of each round.
params: {edge: 256, tolerance: 1e-8}
inputs:
  charge:
    formula: exp(-((index(0) - edge / 2) ** 2 + (abs(index(1) - edge / 2) - edge / 8) ** 2) / 8) * where(index(1) < edge / 2, 1, -1)
    shape: [edge, edge]
steps:
  squares: {op: dot, input: [charge, charge]}
  solver:
    op: iterate
    state: {potential: 0 * charge, rest: charge, direction: charge, energy: squares}
    steps:
      curve: {op: laplace, input: direction, mode: constant}
      bend: {op: dot, input: [direction, curve]}
      stride: -energy / bend
      new_rest: rest + stride * curve
      new_energy: {op: dot, input: [new_rest, new_rest]}
      relative: sqrt(new_energy / squares)
    next:
      potential: potential + stride * direction
      rest: new_rest
      direction: new_rest + new_energy / energy * direction
      energy: new_energy
    times: 100_000
    until: relative < tolerance
    record:
      residual: relative
outputs:
  poisson.h5: solver.potential
  residual.csv: solver.residual
