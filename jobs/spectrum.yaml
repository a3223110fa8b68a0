# The energy spectrum of a velocity field in a periodic box: the kinetic energy in each shell of wavenumbers.
# By Parseval's theorem the shells sum to the mean energy, so `imbalance` shows only rounding.
params: {flow: flow.h5}
inputs:
  u: ${flow}:/u
  v: ${flow}:/v
  w: ${flow}:/w
  radius:
    formula: sqrt((nz * fftfreq(index(0), nz)) ** 2 + (ny * fftfreq(index(1), ny)) ** 2 + index(2) ** 2)
    shape: [nz, ny, nx // 2 + 1]
steps:
  u_hat: {op: rfft, input: u}
  v_hat: {op: rfft, input: v}
  w_hat: {op: rfft, input: w}
  nz: size(u, 0)
  ny: size(u, 1)
  nx: size(u, 2)
  # rfft leaves out the negative wavenumbers of the last axis, so the points that have such a twin count twice.
  modes: >-
    (abs(u_hat) ** 2 + abs(v_hat) ** 2 + abs(w_hat) ** 2) * where(0 < 2 * index(2) < nx, 1, 0.5) / (1.0 * nz * ny * nx) ** 2
  shell: {formula: round(radius), dtype: int32}
  energy: {op: sum, input: modes, by: shell}
  wavenumber: {op: mean, input: radius, by: shell}
  fluctuations: where(index() > 0, energy, nan)   # shell 0 is the mean flow
  mean_energy: mean(u * u + v * v + w * w) / 2
  imbalance: sum(energy) / mean_energy - 1
outputs:
  spectrum.csv: [wavenumber, energy]
  spectrum.svg: {save: {energy: fluctuations}, scale: log, x_scale: log}
