# One frame of a detector with gaps between its modules: the background, the spots above it, and its mean over rings.
params:
  scan: frames.h5:/entry/data/data
  number: 0
  gap: 4294967295   # what the detector stores where it has no pixel
  threshold: 5000
  beam_row: 1000
  beam_column: 1000
  ring_width: 2
inputs:
  frame: {file: "${scan}", select: "${number}", missing: "${gap}"}
steps:
  background: {op: median_filter, input: frame, size: 7, skip_nan: true}
  spots: {op: find_peaks, input: frame - background, threshold: threshold, radius: 3}
  # A negative key leaves a pixel out.
  ring:
    formula: where(isnan(frame), -1, floor(hypot(index(0) - beam_row, index(1) - beam_column) / ring_width))
    dtype: int32
  profile: {op: mean, input: background, by: ring}
outputs:
  spots.csv: spots
  rings.csv: profile
