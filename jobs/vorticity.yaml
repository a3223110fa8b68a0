# The magnitude of the curl of a velocity field, and its statistics. The axes are z, y and x, and z is stretched.
params: {flow: flow.h5, dy: 0.1, dx: 0.05}
inputs:
  u: ${flow}:/u
  v: ${flow}:/v
  w: ${flow}:/w
  z: ${flow}:/z
steps:
  du_dz: {op: gradient, input: u, axis: 0, spacing: &grid [z, dy, dx]}
  du_dy: {op: gradient, input: u, axis: 1, spacing: *grid}
  dv_dz: {op: gradient, input: v, axis: 0, spacing: *grid}
  dv_dx: {op: gradient, input: v, axis: 2, spacing: *grid}
  dw_dy: {op: gradient, input: w, axis: 1, spacing: *grid}
  dw_dx: {op: gradient, input: w, axis: 2, spacing: *grid}
  vorticity: sqrt((dw_dy - dv_dz) ** 2 + (du_dz - dw_dx) ** 2 + (dv_dx - du_dy) ** 2)
  average: mean(vorticity)
  spread: std(vorticity)
  extreme: {op: percentile, input: vorticity, q: 99}
  distribution: {op: histogram, input: vorticity, bins: 64}
outputs:
  vorticity.h5: [vorticity, average, spread, extreme, distribution]
