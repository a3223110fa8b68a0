# Generates a movie for cells.yaml. Round cells divide, and each pair drifts apart.
params: {frames: 8}
inputs:
  # The axes are pair, side of the pair, frame, row and column. The 12 pairs stand roughly on a grid of 3 by 4.
  row: {formula: 22 + 48 * (index() // 4) + 12 * random(1), shape: [12, 1, 1, 1, 1]}
  column: {formula: 22 + 48 * (index() % 4) + 12 * random(2), shape: [12, 1, 1, 1, 1]}
  heading: {formula: pi * random(3), shape: [12, 1, 1, 1, 1]}
  start: {formula: frames * (random(4) - 0.5), shape: [12, 1, 1, 1, 1]}
  radius: {formula: 7 + 2 * random(5), shape: [12, 1, 1, 1, 1]}
  side: {formula: 2 * index() - 1, shape: [2, 1, 1, 1]}
  t: {formula: index(), shape: [frames, 1, 1]}
  y: {formula: index(), shape: [152, 1]}
  x: {formula: index(), shape: [200]}
steps:
  way: side * clip(16 * (t - start) / frames, 0, 11)
  distance: hypot(y - row - way * sin(heading), x - column - way * cos(heading))
  glow: max(1 / (1 + exp(2 * (distance - radius))), axis=(0, 1))
  movie: {formula: 100 + 300 * glow + 80 * random(6), dtype: uint16}
outputs:
  movie.tif: movie
