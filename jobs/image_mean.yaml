# The 3×3 mean of an integer image, floored, with the border kept as it was.
params: {edge: 4096}
inputs:
  image: {formula: index() % 255, shape: [edge, edge], dtype: int32}
steps:
  average: {op: mean_filter, input: image, size: 3, mode: keep}
  blurred: {formula: floor(average), dtype: int32}
outputs:
  image_mean.h5: blurred
