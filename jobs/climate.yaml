# Takes yearly files of a model's daily field to its monthly climatology, its anomalies, their mean over the globe, and
# their trend at each place. The files may count their time from different dates, in any calendar.
params:
  files: tas_*.nc
  variable: tas
inputs:
  field: {file: "${files}", dataset: "${variable}", join: time}
steps:
  date: {op: calendar, input: field}
  by_month: {op: mean, input: field, axes: [time], by: date.month, groups: 13}   # months count from 1, so 0 is empty
  climatology: {op: select, input: by_month, select: "1:"}
  usual: {op: take, input: by_month, indices: date.month}
  anomaly: field - usual
  global_anomaly: {op: mean, input: anomaly, axes: [lat, lon], weights: "cos(coordinate(field, lat) * pi / 180)"}
  # The least-squares slope against time. The climatology has absorbed the rise within a year, so the time loses its
  # monthly means too.
  monthly_time: {op: mean, input: date.elapsed, by: date.month, groups: 13}
  usual_time: {op: take, input: monthly_time, indices: date.month}
  offset: {formula: (date.elapsed - usual_time) / 3652.5, dtype: float32}
  decades: {op: select, input: offset, select: ":, None, None"}
  trend: mean(anomaly * decades, axis=time) / mean(decades ** 2)
outputs:
  climate.nc:
    save: [climatology, anomaly, global_anomaly, trend]
    attributes:
      trend: {long_name: change in a decade}
