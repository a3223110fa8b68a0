# A pulse spreads over a periodic membrane, by the leapfrog scheme.
params: {edge: 256, courant: 0.5, rounds: 200}
inputs:
  pulse: {formula: exp(-((index(0) - edge / 4) ** 2 + (index(1) - edge / 2) ** 2) / 32), shape: [edge, edge]}
steps:
  wave:
    op: iterate
    state: {now: pulse, before: pulse}
    steps:
      curve: {op: laplace, input: now, mode: wrap}
    next:
      now: 2 * now - before + courant ** 2 * curve
      before: now
    times: rounds
outputs:
  wave.h5: wave.now
